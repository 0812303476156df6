name: Bug
description: firstlook fails, or does not do what the docs say
labels: [bug]
body:
  - type: input
    id: version
    attributes:
      label: Version
      description: The output of `firstlook --version`, or the ref of the Action.
    validations:
      required: true
  - type: dropdown
    id: os
    attributes:
      label: Operating system
      options: [Linux, macOS, Windows, Other]
  - type: textarea
    id: what
    attributes:
      label: What happened?
      description: What you ran, what came of it, and what you expected.
    validations:
      required: true
  - type: textarea
    id: log
    attributes:
      label: Log
      description: The error, and for a service the output of `firstlook doctor`. Leave out tokens and keys.
      render: text
