# Build from the repository's root: docker build -f linux-demo/Dockerfile -t full-path-demo .
FROM python:3.15-slim-trixie AS python

FROM node:26-trixie-slim
COPY --from=python /usr/local/ /usr/local/

RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git libssl3t64 \
    && ldconfig \
    && rm -rf /var/lib/apt/lists/* \
    && npm install -g @anthropic-ai/claude-code \
    && useradd --create-home dev

USER dev
WORKDIR /home/dev
RUN mkdir -p .claude/hooks proj/episode \
    && cd proj/episode \
    && touch script.md clip-01.mp4 captions.srt clip-02.mp4 notes.md cover.png
COPY --chown=dev stop_hook_full_path.py .claude/hooks/
COPY --chown=dev linux-demo/settings.json .claude/

WORKDIR /home/dev/proj
CMD ["claude"]
