name: Bug report
description: A wrong or missing path, a needless block, or a hook that does not run
body:
  - type: textarea
    id: problem
    attributes:
      label: What happened, and what did you expect?
      description: For a wrong or missing path, quote the sentence that names the file, and say which file it meant.
    validations:
      required: true
  - type: textarea
    id: explain
    attributes:
      label: Output of --explain
      description: >-
        Directly after the reply, run `python3 stop_hook_full_path.py --explain` in the project's directory.
        It prints paths and no other text of the conversation. Redact any private names. Do not attach the transcript.
      render: text
    validations:
      required: true
  - type: textarea
    id: doctor
    attributes:
      label: Output of --doctor
      description: Run `python3 stop_hook_full_path.py --doctor` in the same directory.
      render: text
    validations:
      required: true
  - type: input
    id: frontend
    attributes:
      label: Terminal or editor
