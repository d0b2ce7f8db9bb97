"""A real `Judge` against the loopback model server, in this process."""

import asyncio

from evalgate.judge.judge import Judge
from evalgate.judge.question import Question
from evalgate.judge.settings import JudgeSettings
from evalgate.record.reply import Message

MODEL = "claude-sonnet-5-5"


def question(output="Sorry about that.", **fields):
    asked = {"criterion": "It apologises.", "input": (Message("user", "It came broken."),), **fields}
    return Question(output=(Message("assistant", output),), **asked)


def judge(environ, *, model=MODEL, cache_dir=None, prices=None, workers=None, on_demand=False, **settings):
    settings = JudgeSettings(**settings)
    surroundings = {"environ": environ, "workers": workers, "prices": prices or {}, "cache_dir": cache_dir}
    return Judge(model, settings, on_demand=on_demand, **surroundings)


def ask_all(server, questions, *, fresh=False, **options):
    async def ask_at_once():
        async with judge(server.env, **options) as asked:
            return await asyncio.gather(*(asked.ask(each, fresh=fresh) for each in questions))

    return asyncio.run(ask_at_once())


def ask(server, asked=None, **options):
    return ask_all(server, [asked or question()], **options)[0]
