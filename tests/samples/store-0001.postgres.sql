CREATE TABLE public.affiliations (
    origin text NOT NULL COLLATE pg_catalog."C",
    company text NOT NULL COLLATE pg_catalog."C",
    party text NOT NULL COLLATE pg_catalog."C",
    kind text,
    role text,
    date text,
    weight double precision
);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.api_keys (
    id text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    workspace text NOT NULL,
    created text NOT NULL,
    scopes json NOT NULL,
    rate integer NOT NULL,
    revoked text
);
CREATE TABLE public.changes (
    id text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    edited bigint NOT NULL
);
CREATE TABLE public.companies (
    origin text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    name text,
    description text,
    keywords text,
    website text,
    sector text,
    industry text,
    country text,
    currency text,
    as_of text,
    founded_year bigint,
    employees bigint,
    revenue_growth double precision,
    funding_total double precision,
    revenue double precision,
    gross_profit double precision,
    ebitda double precision,
    net_income double precision,
    free_cash_flow double precision,
    book_value double precision,
    total_assets double precision,
    debt double precision,
    cash double precision,
    equity_value double precision,
    enterprise_value double precision,
    value_basis text,
    financials_as_of text,
    status text,
    ownership text,
    attributes text,
    vector bytea
);
CREATE TABLE public.history (
    id text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    replaced text NOT NULL,
    as_of text,
    financials_as_of text,
    currency text,
    value_basis text,
    employees bigint,
    revenue_growth double precision,
    funding_total double precision,
    revenue double precision,
    gross_profit double precision,
    ebitda double precision,
    net_income double precision,
    free_cash_flow double precision,
    book_value double precision,
    total_assets double precision,
    debt double precision,
    cash double precision,
    equity_value double precision,
    enterprise_value double precision
);
CREATE TABLE public.lists (
    id text NOT NULL COLLATE pg_catalog."C",
    workspace text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    created text NOT NULL,
    updated text NOT NULL,
    seeds json NOT NULL,
    filter json,
    shared boolean NOT NULL
);
CREATE TABLE public.parties (
    origin text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    name text,
    kind text,
    attributes text
);
CREATE TABLE public.pins (
    kind text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.publications (
    number integer NOT NULL,
    snapshot_id text NOT NULL,
    published text NOT NULL
);
CREATE SEQUENCE public.publications_number_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.publications_number_seq OWNED BY public.publications.number;
CREATE TABLE public.relations (
    side text NOT NULL COLLATE pg_catalog."C",
    origin text NOT NULL COLLATE pg_catalog."C",
    company integer NOT NULL,
    entries bytea NOT NULL
);
CREATE TABLE public.sources (
    name text NOT NULL COLLATE pg_catalog."C",
    imported text NOT NULL,
    revision bigint NOT NULL,
    fingerprint text
);
CREATE TABLE public.state (
    id text NOT NULL,
    revision bigint NOT NULL,
    snapshot_id text
);
CREATE TABLE public.verdicts (
    list_id text NOT NULL COLLATE pg_catalog."C",
    company text NOT NULL COLLATE pg_catalog."C",
    verdict text NOT NULL
);
CREATE TABLE public.words (
    number integer NOT NULL,
    text text NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE ONLY public.publications ALTER COLUMN number SET DEFAULT nextval('public.publications_number_seq'::regclass);
INSERT INTO public.affiliations VALUES ('vendor', 'alder', 'ada', 'person', 'CEO', NULL, NULL);
INSERT INTO public.affiliations VALUES ('', 'birch', 'ada', 'person', 'Founder', NULL, NULL);
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.api_keys VALUES ('b9fba502', '4d17bb9b20575e0d2a9b9af2ccb8e6170c1eef0a0a0d288d462c48f4a43c9cc1', 'active', 'deals', '2027-01-07T00:16:19+00:00', '["read", "write"]', 6000, NULL);
INSERT INTO public.api_keys VALUES ('fd5aecf6', '543be8f694b71d41c6e94c31be3c7ca4123e5765cf7f1f5f95882ad4c2b7db26', 'revoked', 'deals', '2027-01-07T00:16:19+00:00', '["read", "write"]', 6000, '2027-01-07T00:16:19+00:00');
INSERT INTO public.changes VALUES ('cedar', 4, 4);
INSERT INTO public.changes VALUES ('alder', 6, 6);
INSERT INTO public.changes VALUES ('birch', 7, 7);
INSERT INTO public.changes VALUES ('douglas', 8, 8);
INSERT INTO public.companies VALUES ('vendor', 'douglas', 1, 'Douglas', NULL, NULL, NULL, NULL, NULL, 'CA', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"defect_ratio":0.1,"log_count":120000,"mill_manager":"道格拉斯","moisture":-0.5}', '\x0000000000000000000000000000803f');
INSERT INTO public.companies VALUES ('vendor', 'alder', 2, 'Alder', NULL, 'timbersawmills', NULL, NULL, NULL, 'SE', 'EUR', '2021', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 2000000, NULL, NULL, NULL, NULL, NULL, '{"defect_ratio":1e-7,"log_count":1e+16,"mill_manager":"Åsa Öberg","moisture":12.5}', '\x0000803f000000000000000000000000');
INSERT INTO public.companies VALUES ('', 'birch', 3, 'Birch', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"owner":"Ada"}', '\x000000000000803f0000000000000000');
INSERT INTO public.history VALUES ('alder', 2, '2027-01-07T00:16:18+00:00', '2020', NULL, 'EUR', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1000000, NULL);
INSERT INTO public.lists VALUES ('9d8f54070431d0dd', 'deals', 'Timber', '2027-01-07T00:16:19+00:00', '2027-01-07T00:16:19+00:00', '["alder"]', 'null', true);
INSERT INTO public.lists VALUES ('64247d1269c679f8', 'own', 'Nordic', '2027-01-07T00:16:19+00:00', '2027-01-07T00:16:19+00:00', '["birch"]', '{"country": ["SE"]}', false);
INSERT INTO public.parties VALUES ('vendor', 'ada', 1, 'Ada', 'person', '{"school":"Umeå"}');
INSERT INTO public.pins VALUES ('companies', 'birch');
INSERT INTO public.pins VALUES ('companies', 'cedar');
INSERT INTO public.pins VALUES ('relations', 'birchaldersupplier');
INSERT INTO public.pins VALUES ('relations', 'alderdouglascompetitor');
INSERT INTO public.pins VALUES ('relations', 'douglasaldercompetitor');
INSERT INTO public.pins VALUES ('affiliations', 'birchada');
INSERT INTO public.pins VALUES ('affiliations', 'douglasada');
INSERT INTO public.relations VALUES ('target', 'vendor', 3, '\x020000000500000000000000000000000000f87f060000000700000001000000000000000000d03f');
INSERT INTO public.relations VALUES ('source', '', 3, '\x020000000800000000000000000000000000e03f');
INSERT INTO public.relations VALUES ('target', '', 2, '\x030000000800000000000000000000000000e03f');
INSERT INTO public.relations VALUES ('source', 'vendor', 2, '\x030000000500000000000000000000000000f87f');
INSERT INTO public.relations VALUES ('source', 'vendor', 6, '\x030000000700000001000000000000000000d03f');
INSERT INTO public.sources VALUES ('vendor', '2027-01-07T00:16:18+00:00', 2, '684c4d7276e1c41af3f5150c7415025afacb05bdb3258e3e292a20bc469da8d8');
INSERT INTO public.state VALUES ('3f4307672e4001ec', 9, NULL);
INSERT INTO public.verdicts VALUES ('9d8f54070431d0dd', 'birch', 'approved');
INSERT INTO public.verdicts VALUES ('64247d1269c679f8', 'douglas', 'rejected');
INSERT INTO public.words VALUES (1, '2019-06');
INSERT INTO public.words VALUES (2, 'alder');
INSERT INTO public.words VALUES (3, 'birch');
INSERT INTO public.words VALUES (4, 'cedar');
INSERT INTO public.words VALUES (5, 'competitor');
INSERT INTO public.words VALUES (6, 'douglas');
INSERT INTO public.words VALUES (7, 'investment');
INSERT INTO public.words VALUES (8, 'supplier');
SELECT pg_catalog.setval('public.publications_number_seq', 1, false);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.companies
    ADD CONSTRAINT companies_pkey PRIMARY KEY (id, origin);
ALTER TABLE ONLY public.lists
    ADD CONSTRAINT lists_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pins
    ADD CONSTRAINT pins_pkey PRIMARY KEY (kind, key);
ALTER TABLE ONLY public.publications
    ADD CONSTRAINT publications_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.relations
    ADD CONSTRAINT relations_pkey PRIMARY KEY (side, company, origin);
ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.state
    ADD CONSTRAINT state_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.verdicts
    ADD CONSTRAINT verdicts_pkey PRIMARY KEY (list_id, company);
ALTER TABLE ONLY public.words
    ADD CONSTRAINT words_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.words
    ADD CONSTRAINT words_text_key UNIQUE (text);
CREATE INDEX affiliations_company ON public.affiliations USING btree (company);
CREATE INDEX ix_changes_revision ON public.changes USING btree (revision);
CREATE INDEX ix_history_id ON public.history USING btree (id);
CREATE INDEX ix_lists_workspace ON public.lists USING btree (workspace);
CREATE INDEX parties_id ON public.parties USING btree (id);
ALTER TABLE ONLY public.verdicts
    ADD CONSTRAINT verdicts_list_id_fkey FOREIGN KEY (list_id) REFERENCES public.lists(id) ON DELETE CASCADE;
