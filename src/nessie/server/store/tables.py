"""The schema. Times are Unix seconds. A `sealed_` column is ciphertext and a `digest` is keyed."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

_Serial = BigInteger().with_variant(Integer, "sqlite")


def _key(name: str = "id") -> Column[str]:
    return Column(name, Text, primary_key=True)


def _needed(name: str, kind: Any = Text, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _to(name: str, table: str, *, nullable: bool = False, **options: Any) -> Column[str]:
    return Column(name, Text, ForeignKey(f"{table}.id"), nullable=nullable, **options)


def _where(name: str, condition: str, *columns: str) -> Index:
    return Index(name, *columns, sqlite_where=text(condition), postgresql_where=text(condition))


installation = Table("installation", metadata, _key("public_key"))

people = Table(
    "people",
    metadata,
    _key(),
    _needed("email", unique=True),
    _needed("name"),
    _needed("role"),
    _needed("password_hash"),
    _needed("active", Boolean),
    _needed("created_at", Double),
)

sessions = Table(
    "sessions",
    metadata,
    _key("digest"),
    _to("person_id", "people", index=True),
    _needed("expires_at", Double),
)

teams = Table("teams", metadata, _key(), _needed("name"), _needed("created_at", Double))

team_members = Table(
    "team_members",
    metadata,
    _to("person_id", "people", primary_key=True),
    _to("team_id", "teams", primary_key=True),
)

projects = Table(
    "projects", metadata, _key(), _to("team_id", "teams"), _needed("name"), _needed("created_at", Double)
)

project_members = Table(
    "project_members",
    metadata,
    _to("person_id", "people", primary_key=True),
    _to("project_id", "projects", primary_key=True),
    _needed("administrator", Boolean),
)

invitations = Table(
    "invitations",
    metadata,
    _key("digest"),
    _needed("role"),
    _to("team_id", "teams"),
    _needed("expires_at", Double),
)

executors = Table(
    "executors",
    metadata,
    _key(),
    _needed("name"),
    _to("owner_id", "people", index=True),
    _to("team_id", "teams"),
    _needed("scope"),
    _to("project_id", "projects", nullable=True),
    _needed("state"),
    _needed("paused", Boolean, default=False),
    _needed("deleted", Boolean, default=False),
    Column("public_key", Text, unique=True),
    Column("fingerprint", Text),
    Column("confirmed_at", Double),  # a person compared the fingerprint
    Column("accepted_at", Double),  # the computer's side agreed to pair
    _needed("epoch", BigInteger, default=0),
    Column("credential_digest", Text),
    _needed("room", Integer, default=0),
    _needed("fence", BigInteger, default=0),
    _needed("access_revision", BigInteger, default=0),
    _needed("revision", BigInteger, default=0),
    _needed("approved_revision", BigInteger, default=0),
    _needed("offered", JSON, default=[]),  # the operations of `revision`
    Column("sealed_folder", LargeBinary),  # its name in `revision`
    Column("trouble", Text),
    Column("last_seen", Double),
    _needed("online_until", Double, default=0),
    _needed("created_at", Double),
    Index(None, "state", "online_until"),
)

# Who may use an executor. `subject` is a person, a project or a team; its scope is a row here too.
shares = Table(
    "shares",
    metadata,
    _to("executor_id", "executors", primary_key=True),
    _key("subject"),
    _needed("kind"),
    _needed("administrator", Boolean),
    Index(None, "subject"),
)

pairings = Table(
    "pairings",
    metadata,
    _key(),
    Column("code_digest", Text, unique=True),
    Column("challenge_sha256", Text),
    Column("public_key", Text, unique=True),
    _needed("name"),
    _to("executor_id", "executors", nullable=True),
    _needed("expires_at", Double, index=True),
)

descriptors = Table(
    "descriptors",
    metadata,
    _to("executor_id", "executors", primary_key=True),
    Column("revision", BigInteger, primary_key=True),
    _needed("sealed_frame", LargeBinary),
    _needed("received_at", Double),
)

agents = Table(
    "agents",
    metadata,
    _key(),
    _needed("name"),
    _to("team_id", "teams"),
    _to("creator_id", "people"),
    _needed("denied_tools", JSON),
    _needed("created_at", Double),
)

grants = Table(
    "grants",
    metadata,
    _to("agent_id", "agents", primary_key=True),
    _to("executor_id", "executors", primary_key=True, index=True),
    _key("operation"),
)

tokens = Table(
    "tokens",
    metadata,
    _key(),
    _needed("digest", unique=True),
    _needed("label"),
    _to("agent_id", "agents", index=True),
    _to("person_id", "people"),
    _to("executor_id", "executors", nullable=True),
    _to("project_id", "projects", nullable=True),
    Column("default_run_id", Text),
    _needed("created_at", Double),
    Column("revoked_at", Double),
)

runs = Table(
    "runs",
    metadata,
    _key(),
    _to("agent_id", "agents"),
    _to("person_id", "people", index=True),
    _to("team_id", "teams"),
    _to("project_id", "projects", nullable=True),
    _to("token_id", "tokens", nullable=True, index=True),
    _needed("origin"),
    Column("sealed_title", LargeBinary),
    _to("executor_id", "executors", nullable=True, index=True),
    _needed("fence", BigInteger, default=0),
    _needed("draft_changes", Integer, default=0),
    Column("guest_since", Double),
    _needed("created_at", Double),
    _needed("used_at", Double),
    Column("ended_at", Double),
    _where("ix_runs_with_guest", "guest_since IS NOT NULL", "executor_id"),
)

candidates = Table(
    "candidates",
    metadata,
    _key("digest"),
    _to("run_id", "runs"),
    _to("executor_id", "executors"),
    _needed("operation"),
    _needed("expires_at", Double, index=True),
)

bindings = Table(
    "bindings",
    metadata,
    _to("run_id", "runs", primary_key=True),
    _key("operation"),
    _needed("fence", BigInteger),
    _needed("created_at", Double),
)

# A command's row is its queue entry.
commands = Table(
    "commands",
    metadata,
    Column("position", _Serial, primary_key=True),
    _needed("id", unique=True),
    _to("run_id", "runs"),
    _to("executor_id", "executors"),
    _to("person_id", "people", nullable=True),  # set when a person asked, and not the run's agent
    Column("token_id", Text),
    _needed("operation"),
    _needed("stage"),
    _needed("status"),
    Column("code", Text),
    _needed("idempotency_digest"),
    Column("default_digest", Text),  # the key once more, for its token: a default run can be replaced
    _needed("arguments_digest"),
    Column("cancelled_at", Double),
    Column("access_revision", BigInteger),  # set when it may run under this revision only
    _needed("created_at", Double),
    _needed("expires_at", Double),
    Column("finished_at", Double),
    UniqueConstraint("run_id", "idempotency_digest"),
    Index(None, "run_id", "position"),
    _where("ix_commands_default_digest", "default_digest IS NOT NULL", "default_digest"),
    _where("ix_commands_open", "status IN ('pending', 'unknown_outcome')", "executor_id", "position"),
)

# A command's arguments until it finishes, then its result. Erasing one is deleting its row.
payloads = Table(
    "payloads",
    metadata,
    Column("position", _Serial, ForeignKey("commands.position"), primary_key=True, autoincrement=False),
    _needed("sealed_body", LargeBinary),
    Column("erase_at", Double, index=True),
)

reviews = Table(
    "reviews",
    metadata,
    _to("run_id", "runs", primary_key=True),
    _to("person_id", "people", primary_key=True),
    _needed("digest"),
    _needed("access_revision", BigInteger),
    _needed("sealed_changes", LargeBinary),
    _needed("expires_at", Double, index=True),
)

promotions = Table(
    "promotions",
    metadata,
    _key(),  # the id of the command that promotes
    _to("run_id", "runs", index=True),
    _to("person_id", "people"),
    _needed("changes", Integer),
    _needed("manifest_digest"),
    Column("undo_command_id", Text),
    _needed("created_at", Double),
)

# No foreign keys: the trail outlives what it names.
audit_entries = Table(
    "audit_entries",
    metadata,
    Column("position", _Serial, primary_key=True, autoincrement=False),
    _needed("at_ms", BigInteger),
    _needed("action"),
    Column("person_id", Text),
    Column("assistant_id", Text),
    Column("agent_id", Text),
    Column("executor_id", Text),
    Column("run_id", Text),
    _needed("detail"),
    _needed("digest"),
)
