"""A session's certificate authority. Only its guest trusts it, and its key stays in memory."""

import secrets
import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from weakref import WeakKeyDictionary

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

# A run, and so a session, ends after seven days.
_VALID_BEFORE, _VALID_AFTER = timedelta(days=2), timedelta(days=30)
_PEM = serialization.Encoding.PEM


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


class Authority:
    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(f"Nessie session {secrets.token_hex(8)}")
        self._contexts: dict[str, ssl.SSLContext] = {}
        self.pem = self._sign(self._begin(self._name, self._key, authority=True))
        self.misnamed: WeakKeyDictionary[object, str] = WeakKeyDictionary()
        """The name that a TLS session asked for, where that was not its context's host."""

    def _begin(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, *, authority: bool
    ) -> x509.CertificateBuilder:
        """With each extension that strict verifiers, such as Python 3.13's, insist on."""
        now = datetime.now(UTC)
        usage = x509.KeyUsage(
            digital_signature=True,
            key_cert_sign=authority,
            crl_sign=authority,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            encipher_only=False,
            decipher_only=False,
        )
        return (
            x509.CertificateBuilder()
            .issuer_name(self._name)
            .subject_name(subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - _VALID_BEFORE)
            .not_valid_after(now + _VALID_AFTER)
            .add_extension(x509.BasicConstraints(authority, 0 if authority else None), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False
            )
        )

    def _sign(self, certificate: x509.CertificateBuilder) -> bytes:
        return certificate.sign(self._key, hashes.SHA256()).public_bytes(_PEM)

    def _load_leaf(self, context: ssl.SSLContext, host: str) -> None:
        key = ec.generate_private_key(ec.SECP256R1())
        leaf = self._sign(
            self._begin(_name("Nessie gateway"), key, authority=False)
            .add_extension(x509.SubjectAlternativeName([_alternative_name(host)]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        )
        # ssl loads keys only from files, so the key passes through one under a password that is then lost.
        password = secrets.token_hex().encode()
        sealed = key.private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(password)
        )
        with tempfile.TemporaryDirectory(prefix="nessie-") as folder:
            chain = Path(folder, "leaf.pem")
            chain.write_bytes(leaf + sealed)
            context.load_cert_chain(chain, password=password)

    def context(self, host: str) -> ssl.SSLContext:
        """For answering as `host`, and under no other name."""

        def check_name(session: object, name: str | None, _: object) -> int | None:
            if name is None or name.lower() == host:
                return None
            self.misnamed[session] = name
            return ssl.ALERT_DESCRIPTION_UNRECOGNIZED_NAME

        if host not in self._contexts:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.options |= ssl.OP_NO_RENEGOTIATION
            context.num_tickets = 0
            context.set_alpn_protocols(["http/1.1"])
            context.sni_callback = check_name
            self._load_leaf(context, host)
            self._contexts[host] = context
        return self._contexts[host]
