"""Print the first bytes of stdin in hex. Plain JSON starts with 7b; ef bb bf and ff fe are byte order marks."""

import sys

print(sys.stdin.buffer.read()[:12].hex(" "))
