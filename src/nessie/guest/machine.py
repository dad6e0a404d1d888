"""What only a virtual machine needs. It may have been restored from a snapshot that other guests share."""

import fcntl
import os
import struct
import time

from nessie.guest import kernel
from nessie.guest.messages import Setup

_ADD_ENTROPY, _RESEED = 0x40085203, 0x5207
_FLAGS = {
    "ro": kernel.READ_ONLY,
    "nosuid": kernel.NO_SET_ID,
    "nodev": kernel.NO_DEVICES,
    "noexec": kernel.NO_EXEC,
    "noatime": kernel.NO_ACCESS_TIME,
}


def wake(setup: Setup) -> None:
    set_clock(setup["time"])
    seed = bytes.fromhex(setup["seed"])
    with open("/dev/urandom", "wb") as pool:
        fcntl.ioctl(pool, _ADD_ENTROPY, struct.pack("ii", 8 * len(seed), len(seed)) + seed)
        fcntl.ioctl(pool, _RESEED)
    # One huge allocation then runs into the cap as it does in a namespace, and is not refused beforehand.
    kernel.write_text("/proc/sys/vm/overcommit_memory", "1")
    for source, target, kind, options in setup["mounts"]:
        os.makedirs(target, exist_ok=True)
        words = options.split(",")
        flags = sum(_FLAGS.get(word, 0) for word in set(words))
        kernel.mount(source, target, kind, flags, ",".join(word for word in words if word not in _FLAGS))


def set_clock(now: float) -> None:
    """The machine's clock stands still while the host sleeps."""
    if abs(time.time() - now) > 1:
        time.clock_settime(time.CLOCK_REALTIME, now)
