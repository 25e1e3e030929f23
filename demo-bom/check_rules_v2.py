"""The same check, fixed: it reads bytes, strips every byte order mark, and reports what it cannot read."""

import json
import re
import sys

BOM_BYTES = b"\xef\xbb\xbf\xff\xfe"  # the byte order marks of UTF-8 and of UTF-16
try:
    reply = json.loads(sys.stdin.buffer.read().lstrip(BOM_BYTES))["last_assistant_message"]
except (ValueError, LookupError, TypeError) as error:
    sys.exit(f"cannot read the payload: {error}")
if re.search(r"`\w[\w.-]*/", reply):
    print(json.dumps({"decision": "block", "reason": "Use full paths."}))
