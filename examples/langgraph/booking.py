"""A restaurant's booking agent: a LangGraph graph with a memory for each conversation, and tools over SQLite."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from scripted import model_for

TABLES = 2


def database_file(session_id):
    return Path(tempfile.gettempdir(), f"bookings-{session_id}.db")


def connect(session_id):
    return closing(sqlite3.connect(database_file(session_id)))


@tool
def free_tables(day: str, config: RunnableConfig) -> int:
    """How many tables are free on a day of the week."""
    with connect(config["configurable"]["thread_id"]) as db:
        return TABLES - db.execute("SELECT count(*) FROM bookings WHERE day = ?", [day]).fetchone()[0]


@tool
def book_table(guest: str, day: str, config: RunnableConfig) -> str:
    """Book a table."""
    with connect(config["configurable"]["thread_id"]) as db:
        number = db.execute("INSERT INTO bookings VALUES (?, ?)", [guest, day]).lastrowid
        db.commit()
    return f"B-{number}"


def think(state):
    return {"messages": [model_for(state["messages"]).invoke(state["messages"])]}


graph = (
    StateGraph(MessagesState)
    .add_node(think)
    .add_node(ToolNode([free_tables, book_table]))
    .add_edge(START, "think")
    .add_conditional_edges("think", tools_condition)
    .add_edge("tools", "think")
    .compile(checkpointer=InMemorySaver())
)


def answer(prompt, session_id):
    """The graph's state holds the whole conversation; evalgate finds this turn in it."""
    return graph.invoke({"messages": [("user", prompt)]}, {"configurable": {"thread_id": session_id}})
