paths:
  .github/workflows/{sweep,repos}.yml:
    ignore:
      # GitHub's `job` context has these, and actionlint's copy of it does not.
      - property "workflow_(repository|sha)" is not defined
