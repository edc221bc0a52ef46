FROM python:3.13-slim-trixie AS build
RUN pip install --no-cache-dir "uv>=0.9"
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/inkover uv sync --locked --all-extras --no-default-groups --no-editable --compile-bytecode

FROM python:3.13-slim-trixie
# `inkover backup` and `inkover restore` call PostgreSQL's own tools.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --home-dir /data inkover \
    && install --directory --owner inkover --mode 700 /data
COPY --from=build /opt/inkover /opt/inkover
ENV PATH=/opt/inkover/bin:$PATH INKOVER_HOME=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["inkover", "serve", "--host", "0.0.0.0", "--port", "8000"]
