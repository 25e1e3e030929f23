"""Builders for transcripts. A builder is named after the tool call or the record that it returns."""

import json
from datetime import UTC, datetime, timedelta


def tool_call(tool_name, result=None, **tool_input):
    return {"name": tool_name, "input": tool_input, "result": result}


def read(path, result=None):
    return tool_call("Read", result, file_path=str(path))


def edit(path, new_string=""):
    return tool_call("Edit", file_path=str(path), new_string=new_string)


def bash(command, result=None, changed_files=None):
    """Return a Bash call. `changed_files` is the client's list of the files that changed while it ran."""
    return {**tool_call("Bash", result, command=command), "changed_files": changed_files}


def powershell(command, result=None):
    return tool_call("PowerShell", result, command=command)


def prompt(text, **fields):
    return {"type": "user", "message": {"role": "user", "content": text}, **fields}


def task_notification(text):
    return prompt(f"<task-notification>{text}</task-notification>", origin={"kind": "task-notification"})


def queued_prompt(text):
    """Return a prompt or a task notification that arrives in the middle of a turn."""
    return {"type": "attachment", "attachment": {"type": "queued_command", "prompt": text}}


def attachment(path, attachment_type="file"):
    return {"type": "attachment", "attachment": {"type": attachment_type, "filename": str(path)}}


def mark_failed(call):
    return {**call, "result": "It went wrong.", "is_error": True}


def set_prompt_id(prompt_id, *items):
    """Return `items` with `prompt_id` in their user records."""
    return [{**item, "promptId": prompt_id} for item in items]


def format_timestamp(offset_seconds=0):
    """Return the current time plus `offset_seconds` in the transcript's format."""
    moment = datetime.now(UTC) + timedelta(seconds=offset_seconds)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def create_records(item, index):
    """Yield `item` itself, or for a tool call its tool_use record and any tool_result record."""
    if "input" not in item:
        yield item
        return
    tool_use = {"type": "tool_use", "id": f"toolu_{index}", "name": item["name"], "input": item["input"]}
    yield {"type": "assistant", "message": {"content": [tool_use]}}
    if item["result"] is not None or item.get("changed_files"):
        result = {"tool_use_id": tool_use["id"], "type": "tool_result", "content": item["result"]}
        message = {"role": "user", "content": [{**result, "is_error": "is_error" in item}]}
        details = {
            "persistedOutputPath": item.get("persisted_output_path"),
            "bashEditDiff": {"changedFiles": item.get("changed_files")},
        }
        yield {"type": "user", "message": message, "toolUseResult": details, "promptId": item.get("promptId")}


def write_transcript(path, *items, cwd=None, added_directories=(), **fields):
    """Write `items`, the oldest first and with `fields` in each record, and return `path` as a string."""
    snapshot = {"additionalWorkingDirectories": list(map(str, added_directories))}
    records = [{"type": "attachment", "attachment": {"snapshot": snapshot}}]
    for index, item in enumerate(items):
        own_fields = {"cwd": str(cwd or "")} | {key: item[key] for key in ("cwd", "timestamp") if key in item}
        records += [record | own_fields | fields for record in create_records(item, index)]
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    path.write_bytes(text.encode(errors="backslashreplace"))  # a lone surrogate becomes a JSON escape
    return str(path)
