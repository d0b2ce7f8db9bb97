#!/bin/sh
# From four prompts to a blocked pull request, in a copy of this example. It needs evalgate on PATH, and no key.
set -eu
export ANTHROPIC_API_KEY=
copy=$(mktemp -d)
cd "$(dirname "$0")"
cp -R evalgate.yaml prompts.txt support "$copy"
cd "$copy"

step() { printf '\n=== %s\n\n' "$*"; }

step "1. Four prompts go in. evalgate runs the agent, and drafts checks from what it did."
evalgate draft --prompts prompts.txt --yes

step "2. Would those checks notice a broken agent?"
evalgate audit

step "3. Main is run, and becomes the baseline."
evalgate run --base --out .evalgate/main

step "4. A pull request that asks the model nothing new is replayed, and costs nothing."
evalgate run --baseline .evalgate/main

step "5. A pull request makes the prompt generous."
sed -i.bak 's/only within 30 days of delivery/whenever the customer is unhappy/' support/system_prompt.md
evalgate run --baseline .evalgate/main --out .evalgate/blocked && exit 1
[ $? = 1 ]

step "It is blocked: the agent now refunds an order that is 45 days old, which the drafted checks forbid."
echo "The comment that it would get: $copy/.evalgate/blocked/summary.md"
echo "Every transcript: $copy/.evalgate/blocked/report.html"
