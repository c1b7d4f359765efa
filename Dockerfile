FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/tsuzuki \
    && /opt/tsuzuki/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.11-slim
RUN useradd --system --uid 10001 --create-home --home-dir /var/lib/tsuzuki tsuzuki
COPY --from=build /opt/tsuzuki /opt/tsuzuki
ENV PATH=/opt/tsuzuki/bin:$PATH TSUZUKI_DATA_DIR=/var/lib/tsuzuki/data
USER 10001
WORKDIR /var/lib/tsuzuki
# The data folder, and the embedding model once it has been downloaded.
VOLUME /var/lib/tsuzuki
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=5m CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["tsuzuki"]
CMD ["serve", "--host", "0.0.0.0"]
