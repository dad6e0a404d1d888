"""Following the frames of one direction of a WebSocket, so that nothing else passes as one. No I/O."""

_OPCODES = frozenset({0, 1, 2, 8, 9, 10})
_LENGTH_BYTES = {126: 2, 127: 8}


class NotAFrame(Exception):
    pass


class Frames:
    """Payloads are neither buffered nor looked at."""

    def __init__(self, *, masked: bool) -> None:
        self._masked = masked
        self._partial_header = b""
        self._payload_left = 0
        self.size = 0
        """Of all frames whose header has come. Headers count, so that empty frames are not free."""

    def take(self, data: bytes) -> bytes:
        """What may be passed on: all but an incomplete header, which is kept for the next call."""
        data = self._partial_header + data
        position = self._payload_left
        while position + 2 <= len(data):
            first, second = data[position], data[position + 1]
            if first & 0x0F not in _OPCODES or bool(second & 0x80) != self._masked:
                raise NotAFrame
            length = second & 0x7F
            length_end = position + 2 + _LENGTH_BYTES.get(length, 0)
            header_end = length_end + 4 * self._masked
            if header_end > len(data):
                break
            if length in _LENGTH_BYTES:
                length = int.from_bytes(data[position + 2 : length_end])
            self.size += header_end - position + length
            position = header_end + length
        self._payload_left = max(position - len(data), 0)
        self._partial_header = data[position:]
        return data[:position]
