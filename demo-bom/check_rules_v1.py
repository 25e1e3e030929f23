"""A faulty check: it reads stdin as text and suppresses the exception, so a byte order mark silences it."""

import json
import re
import sys

try:
    reply = json.loads(sys.stdin.read())["last_assistant_message"]
except Exception:
    sys.exit(0)
if re.search(r"`\w[\w.-]*/", reply):
    print(json.dumps({"decision": "block", "reason": "Use full paths."}))
