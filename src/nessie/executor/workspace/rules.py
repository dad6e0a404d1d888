"""The owner's rules for a workspace, and which paths they hide."""

from dataclasses import dataclass, field

from nessie.executor.workspace import backups, names
from nessie.executor.workspace.patterns import Patterns
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.limits import Limits
from nessie.protocol.results import EntryKind

STAGING_PREFIX = ".nessie-staged-"

_ENVIRONMENTS = (
    ".env",
    ".env[-._0-9]*",
    "*.env",
    "!.env{,[-._]*}[-._]{example,sample,template}",
    "!{,*[-._]}{example,sample,template}.env",
)
_KEYS = (
    *(f"id_{kind}*" for kind in ("rsa", "dsa", "ecdsa", "ed25519")),
    "!id_*.pub",
    "ssh_host_*_key",
    *(f"*.{end}" for end in ("pem", "key", "p8", "p12", "pfx", "ppk", "jks", "keystore", "kdbx")),
    "*.keychain",
    "*.keychain-db",
)
_LOGINS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".git-credentials"),
    "**/.codex/auth.json",
    "**/.claude/.credentials.json",
    ".claude.json",
    "**/.gemini/oauth_creds.json",
    "**/github-copilot/apps.json",
    "**/github-copilot/hosts.json",
    "**/opencode/auth.json",
)
# These can hold a remote's address with its token, or a full path of the computer.
_GIT = (
    "**/.git/**/{config,config.*,logs,FETCH_HEAD,gitdir}",
    "**/.git/**/objects/info/{,http-}alternates",
    *(".git", "!.git/"),
    # A branch or a submodule can have any name.
    "!**/.git/**/refs/{heads,tags,remotes}/**",
    "!**/.git/{modules,worktrees}/{config,logs}/",
)
DEFAULT_HIDDEN: tuple[str, ...] = (*_ENVIRONMENTS, *_KEYS, *_LOGINS, *_GIT)


@dataclass(frozen=True)
class Rules:
    hidden: tuple[str, ...] = ()
    """Patterns to hide beside `DEFAULT_HIDDEN`."""
    visible: tuple[str, ...] = ()
    """Patterns to show although they would be hidden."""
    limits: Limits = field(default_factory=Limits)


def check_pattern(pattern: str) -> None:
    """Raise `ValueError` for a pattern that would not hide or show what it seems to."""
    if pattern.startswith("!"):
        raise ValueError("a pattern cannot start with !; list exceptions under `visible`")
    if pattern.startswith("#") or pattern != pattern.strip() or "\n" in pattern:
        raise ValueError("a pattern cannot start with #, start or end with a space, or span lines")
    if pattern.startswith("~/") or "//" in pattern or {".", ".."} & set(pattern.split("/")):
        raise ValueError("a pattern starts at the workspace root, and has no `.`, `..`, `~` or `//`")
    if any(after.isalnum() or after == "." for after in (part[:1] for part in pattern.split("\\")[1:])):
        raise ValueError("folders are separated by /, not by a backslash")
    if any(part.endswith((".", " ")) for part in pattern.split("/")):
        raise ValueError("dots and spaces at the end of a name are not compared, so leave them out")
    _compile((pattern,))


def _compile(patterns: tuple[str, ...]) -> Patterns:
    return Patterns(map(names.fold, patterns), braces=True)


class Hidden:
    """Judges paths by their folded spelling alone, so that an answer never tells whether a file exists."""

    def __init__(self, rules: Rules) -> None:
        self._default = _compile(DEFAULT_HIDDEN)
        self._added = _compile(rules.hidden)
        self._visible = _compile(rules.visible)
        self._any = _compile((*DEFAULT_HIDDEN, *rules.hidden, *backups.PATTERNS, f"{STAGING_PREFIX}*"))

    def hides(self, path: str, folder: bool) -> bool:
        """The deepest match decides. A visible folder lifts the defaults inside it, but not the additions."""
        path = names.fold(path)
        entries = [*((parent, True) for parent in names.parents(path)), (path, folder)]
        if not any(self._any.verdict(*entry) for entry in entries):
            return False
        hidden = lifted = False
        for entry in entries:
            if names.split(entry[0])[1].startswith(STAGING_PREFIX):
                return True
            if self._visible.verdict(*entry):
                hidden, lifted = False, True
            elif any(
                self._names(name, entry[1], lifted) for name in (entry[0], *backups.originals(entry[0]))
            ):
                hidden = True
        return hidden

    def _names(self, path: str, folder: bool, lifted: bool) -> bool:
        named = self._added.verdict(path, folder) or (not lifted and self._default.verdict(path, folder))
        return bool(named) and not self._visible.verdict(path, folder)

    def hides_entry(self, path: str, folder: bool) -> bool:
        """`hides`, in less time, for an entry of a folder that is not hidden."""
        return bool(self._any.verdict(names.fold(path), folder)) and self.hides(path, folder)

    def among(self, prefix: str, entries: dict[str, EntryKind]) -> list[str]:
        """The hidden ones of these entries of a folder that is not hidden."""
        if not self._any.speaks_of_any(names.fold(prefix), names.fold("/".join(entries)).split("/")):
            return []
        return [name for name, kind in entries.items() if self.hides_entry(prefix + name, kind == "folder")]

    def check(self, path: str, folder: bool) -> None:
        if path and self.hides(path, folder):
            raise hidden_error(path)

    def check_unseen(self, path: str) -> bool:
        """Before the kind is known. True where a file there must be judged again: .git is hidden only as one."""
        is_git = names.in_git(names.split(path)[1])
        self.check(path, is_git)
        return is_git


def hidden_error(path: str) -> NessieError:
    return NessieError(
        Code.PATH_HIDDEN,
        f"{names.show(path)} is hidden by the owner's policy. Go on without it, or ask them.",
    )
