rules:
  unpinned-uses:
    config:
      policies:
        # GitHub's own actions, and this one in the docs, are named by their major tag. Any other needs a commit.
        actions/*: ref-pin
        your-org/evalgate-action/*: ref-pin
        "*": hash-pin
  self-repository:
    # It asks for `uses: $/`, which actionlint 1.7 rejects.
    disable: true
