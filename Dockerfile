# GitHub builds this in every job, so it has no apt step and no package build.
ARG BASE=python:3.12-slim
FROM ${BASE}

# evalgate's dependencies get an environment of their own, which is on no PATH: the project's never meet them.
WORKDIR /opt/evalgate
COPY requirements.txt ./
RUN python -m venv --without-pip venv \
 && python -m pip --python venv install --quiet --no-cache-dir --no-compile --constraint requirements.txt uv \
 && venv/bin/uv pip install --quiet --no-cache --python venv --requirement requirements.txt \
 && echo /opt/evalgate > "$(echo venv/lib/*/site-packages)/evalgate.pth"

COPY entrypoint.py ./
COPY evalgate evalgate
# Leaves bytecode for what start-up and the judge's client import, and for no more.
RUN venv/bin/python -I -c "import entrypoint, anthropic, httpcore2"

ENV EVALGATE_CONTAINER=1
WORKDIR /github/workspace
# No shell in between: it would drop the inputs that have a hyphen in their name, and the cancel signal.
ENTRYPOINT ["/opt/evalgate/venv/bin/python", "-I", "/opt/evalgate/entrypoint.py"]
