"""Which addresses the gateway may dial. No I/O."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_network

from nessie.executor.gateway import refusals
from nessie.protocol.origins import Origin

Address = IPv4Address | IPv6Address


class _Networks:
    def __init__(self, *networks: str) -> None:
        self._networks = [ip_network(each) for each in networks]

    def __contains__(self, address: Address) -> bool:
        return any(address in network for network in self._networks)


# Spelt out, because `is_global` differs between patch releases of Python.
_SPECIAL = _Networks(
    *("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16"),  # this computer and its link
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"),  # private, and carriers' NAT
    *("192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "224.0.0.0/3"),  # protocols, multicast, reserved
    *("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20"),  # examples
    *("2001::/23", "2002::/16"),  # Teredo and other protocols, 6to4
    *("::/3", "4000::/2", "8000::/1"),  # all of IPv6 but global unicast
)
# These hand the computer's cloud credentials to whoever asks.
_METADATA = _Networks(
    *("169.254.169.0/24", "169.254.170.0/24", "169.254.0.0/24", "169.254.42.42/32"),
    *("100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32"),
    *(
        "fd00:ec2::/32",
        "fd20:ce::254/128",
        "fd00:42::42/128",
        "fd00:c1::a9fe:a9fe/128",
        "fe80::a9fe:a9fe/128",
    ),
)
_ENDING_IN_IPV4 = _Networks("::/96", "::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96", "64:ff9b:1::/48")
# Dialling the unspecified address reaches loopback.
_THIS_COMPUTER = _Networks("127.0.0.0/8", "0.0.0.0/8")


def _carried(address: Address) -> Address:
    """The IPv4 address that an IPv6 address stands for, or else itself. ::1 and :: fall in 0.0.0.0/8."""
    if isinstance(address, IPv4Address):
        return address
    if address in _ENDING_IN_IPV4:
        return IPv4Address(address.packed[-4:])
    return address.sixtofour or (address.teredo[1] if address.teredo else address)


def on_loopback(addresses: Iterable[Address]) -> bool:
    return any(_carried(address) in _THIS_COMPUTER for address in addresses)


def vet(origin: Origin, addresses: Iterable[Address], *, local: bool) -> None:
    """One bad address refuses the origin. The sentence leaves it out: the owner's network is not the agent's to map."""
    for address in addresses:
        if _carried(address) in _METADATA:
            raise refusals.denied(
                origin, "its address is that of a cloud's metadata service, which no guest may reach."
            )
        if address in _SPECIAL and not local:
            raise refusals.denied(
                origin,
                "its address is loopback, private or otherwise not public. "
                "If that is meant, the computer's owner can add it to origins.local in the policy.",
            )
