FROM python:3.12-slim-trixie
# pg_restore, with which `facespace restore` reads the .dump backups of version 0.1.0.
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-client && rm -rf /var/lib/apt/lists/*
COPY deploy/requirements.txt /tmp/
RUN pip install --no-cache-dir -r /tmp/requirements.txt
COPY . /tmp/facespace
RUN pip install --no-cache-dir --no-deps /tmp/facespace && rm -r /tmp/facespace
ENV FACESPACE_STUDY=/study
ENTRYPOINT ["facespace"]
CMD ["serve", "--host", "0.0.0.0", "--processes", "2"]
