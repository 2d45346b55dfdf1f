# Postgres 18 with the programs of Postgres 15, which pg_upgrade needs. Only the upgrade-postgres service uses it.
FROM postgres:18-trixie
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-15 \
    && rm -rf /var/lib/apt/lists/*
COPY upgrade-postgres /usr/local/bin/
ENV PGBINOLD=/usr/lib/postgresql/15/bin PGBINNEW=/usr/lib/postgresql/18/bin PGDATAOLD=/var/lib/postgresql
ENTRYPOINT ["bash", "/usr/local/bin/upgrade-postgres"]
