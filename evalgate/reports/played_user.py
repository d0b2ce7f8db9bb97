"""Sentences about a conversation in which the user was played."""

from evalgate.common.text import count, quote
from evalgate.record.play import Play
from evalgate.record.trial import Trial


def who_played(play: Play) -> str:
    replayed = sum(move.replayed for move in play.moves)
    stored = f", with {replayed} of its {count(len(play.moves), 'answer')} replayed" if replayed else ""
    return f"The user was played by {play.player}{stored}." + (f" Its goal: {play.goal}" if play.goal else "")


def how_it_ended(trial: Trial, play: Play) -> str:
    if play.unsent is not None:
        why = f"`max_turns` was reached, and the user would have gone on: {quote(play.unsent, 300)}"
    elif play.is_done and not trial.unanswered:
        why = "the user was done."
    elif trial.error:
        why = "there was an error."
    elif trial.turns and trial.turns[-1].reply.raised:
        why = "the agent raised the exception that was expected."
    else:
        why = "a check with `stop` did not pass."
    return f"The conversation ended after {count(len(trial.turns), 'turn')}: {why}"
