"""JSON exactly as `JSON.stringify` writes it, since a report's requests are looked up by that text."""

import json

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
