"""From a case and the turns of a conversation to the result of each check. `scorecard.score` is the way in."""
