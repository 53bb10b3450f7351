FROM debian:bookworm-slim AS build
# cargo-web is Debian's current Rust; its plain cargo is too old for the kernels.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates cargo-web gcc libc6-dev python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/ciphermill
COPY . /source
# The install goes on without kernels that do not compile, so the second command asks for them.
RUN /opt/ciphermill/bin/pip install --no-cache-dir "/source[postgres]" \
    && /opt/ciphermill/bin/python -c \
        "from ciphermill_core.backends.native import NativeBackend; NativeBackend()"

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-log-init --home-dir /data ciphermill \
    && install --directory --owner ciphermill --group ciphermill --mode 700 /data
COPY --from=build /opt/ciphermill /opt/ciphermill
ENV PATH=/opt/ciphermill/bin:/usr/sbin:/usr/bin \
    CIPHERMILL_HOST=0.0.0.0 \
    CIPHERMILL_PORT=8000 \
    CIPHERMILL_DATA_DIR=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["python", "-c", \
    "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['CIPHERMILL_PORT'])); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "--", "ciphermill"]
CMD ["serve"]
