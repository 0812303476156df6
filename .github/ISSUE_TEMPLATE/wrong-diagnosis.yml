name: Wrong diagnosis
description: A wrong or missing label, known failure or duplicate
labels: [wrong-diagnosis]
body:
  - type: input
    id: version
    attributes:
      label: Version
      description: The output of `firstlook --version`, or the ref of the Action.
    validations:
      required: true
  - type: textarea
    id: report
    attributes:
      label: The report
      description: A link to the issue, or the shortest text that shows the mistake. Leave out secrets.
    validations:
      required: true
  - type: textarea
    id: said
    attributes:
      label: What firstlook said
      description: Its comment, or the output of `firstlook diagnose`.
      render: text
  - type: textarea
    id: expected
    attributes:
      label: What it should have said
    validations:
      required: true
  - type: textarea
    id: rules
    attributes:
      label: Your rules
      description: The part of `.github/firstlook.toml` that bears on it, if you have one.
      render: toml
