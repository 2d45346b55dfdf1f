BEGIN TRANSACTION;
CREATE TABLE affiliations (
	origin TEXT NOT NULL, 
	company TEXT NOT NULL, 
	party TEXT NOT NULL, 
	kind TEXT, 
	role TEXT, 
	date TEXT, 
	weight DOUBLE
);
INSERT INTO "affiliations" VALUES('vendor','alder','ada','person','CEO',NULL,NULL);
INSERT INTO "affiliations" VALUES('','birch','ada','person','Founder',NULL,NULL);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE api_keys (
	id TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	name TEXT NOT NULL, 
	workspace TEXT NOT NULL, 
	created TEXT NOT NULL, 
	scopes JSON NOT NULL, 
	rate INTEGER NOT NULL, 
	revoked TEXT, 
	PRIMARY KEY (id), 
	UNIQUE (digest)
);
INSERT INTO "api_keys" VALUES('705f23e5','4d17bb9b20575e0d2a9b9af2ccb8e6170c1eef0a0a0d288d462c48f4a43c9cc1','active','deals','2027-01-07T00:16:15+00:00','["read", "write"]',6000,NULL);
INSERT INTO "api_keys" VALUES('016bbb61','543be8f694b71d41c6e94c31be3c7ca4123e5765cf7f1f5f95882ad4c2b7db26','revoked','deals','2027-01-07T00:16:15+00:00','["read", "write"]',6000,'2027-01-07T00:16:15+00:00');
CREATE TABLE changes (
	id TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	edited BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "changes" VALUES('alder',6,6);
INSERT INTO "changes" VALUES('birch',7,7);
INSERT INTO "changes" VALUES('cedar',4,4);
INSERT INTO "changes" VALUES('douglas',8,8);
CREATE TABLE companies (
	origin TEXT NOT NULL, 
	id TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	name TEXT, 
	description TEXT, 
	keywords TEXT, 
	website TEXT, 
	sector TEXT, 
	industry TEXT, 
	country TEXT, 
	currency TEXT, 
	as_of TEXT, 
	founded_year BIGINT, 
	employees BIGINT, 
	revenue_growth DOUBLE, 
	funding_total DOUBLE, 
	revenue DOUBLE, 
	gross_profit DOUBLE, 
	ebitda DOUBLE, 
	net_income DOUBLE, 
	free_cash_flow DOUBLE, 
	book_value DOUBLE, 
	total_assets DOUBLE, 
	debt DOUBLE, 
	cash DOUBLE, 
	equity_value DOUBLE, 
	enterprise_value DOUBLE, 
	value_basis TEXT, 
	financials_as_of TEXT, 
	status TEXT, 
	ownership TEXT, 
	attributes TEXT, 
	vector BLOB, 
	PRIMARY KEY (id, origin)
);
INSERT INTO "companies" VALUES('vendor','douglas',1,'Douglas',NULL,NULL,NULL,NULL,NULL,'CA',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"defect_ratio":0.1,"log_count":120000,"mill_manager":"道格拉斯","moisture":-0.5}',X'0000000000000000000000000000803F');
INSERT INTO "companies" VALUES('vendor','alder',2,'Alder',NULL,'timbersawmills',NULL,NULL,NULL,'SE','EUR','2021',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,2000000.0,NULL,NULL,NULL,NULL,NULL,'{"defect_ratio":1e-7,"log_count":1e+16,"mill_manager":"Åsa Öberg","moisture":12.5}',X'0000803F000000000000000000000000');
INSERT INTO "companies" VALUES('','birch',3,'Birch',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"owner":"Ada"}',X'000000000000803F0000000000000000');
CREATE TABLE history (
	id TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	replaced TEXT NOT NULL, 
	as_of TEXT, 
	financials_as_of TEXT, 
	currency TEXT, 
	value_basis TEXT, 
	employees BIGINT, 
	revenue_growth DOUBLE, 
	funding_total DOUBLE, 
	revenue DOUBLE, 
	gross_profit DOUBLE, 
	ebitda DOUBLE, 
	net_income DOUBLE, 
	free_cash_flow DOUBLE, 
	book_value DOUBLE, 
	total_assets DOUBLE, 
	debt DOUBLE, 
	cash DOUBLE, 
	equity_value DOUBLE, 
	enterprise_value DOUBLE
);
INSERT INTO "history" VALUES('alder',2,'2027-01-07T00:16:14+00:00','2020',NULL,'EUR',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1000000.0,NULL);
CREATE TABLE lists (
	id TEXT NOT NULL, 
	workspace TEXT NOT NULL, 
	name TEXT NOT NULL, 
	created TEXT NOT NULL, 
	updated TEXT NOT NULL, 
	seeds JSON NOT NULL, 
	filter JSON, 
	shared BOOLEAN NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "lists" VALUES('852bb3fae3cadc78','deals','Timber','2027-01-07T00:16:15+00:00','2027-01-07T00:16:15+00:00','["alder"]','null',1);
INSERT INTO "lists" VALUES('f267c6a8c7561838','own','Nordic','2027-01-07T00:16:15+00:00','2027-01-07T00:16:15+00:00','["birch"]','{"country": ["SE"]}',0);
CREATE TABLE parties (
	origin TEXT NOT NULL, 
	id TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	name TEXT, 
	kind TEXT, 
	attributes TEXT
);
INSERT INTO "parties" VALUES('vendor','ada',1,'Ada','person','{"school":"Umeå"}');
CREATE TABLE pins (
	kind TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	PRIMARY KEY (kind, "key")
);
INSERT INTO "pins" VALUES('companies','birch');
INSERT INTO "pins" VALUES('companies','cedar');
INSERT INTO "pins" VALUES('relations','birchaldersupplier');
INSERT INTO "pins" VALUES('relations','douglasaldercompetitor');
INSERT INTO "pins" VALUES('relations','alderdouglascompetitor');
INSERT INTO "pins" VALUES('affiliations','birchada');
INSERT INTO "pins" VALUES('affiliations','douglasada');
CREATE TABLE publications (
	number INTEGER NOT NULL, 
	snapshot_id TEXT NOT NULL, 
	published TEXT NOT NULL, 
	PRIMARY KEY (number)
);
CREATE TABLE relations (
	side TEXT NOT NULL, 
	origin TEXT NOT NULL, 
	company INTEGER NOT NULL, 
	entries BLOB NOT NULL, 
	PRIMARY KEY (side, company, origin)
);
INSERT INTO "relations" VALUES('target','vendor',3,X'020000000500000000000000000000000000F87F060000000700000001000000000000000000D03F');
INSERT INTO "relations" VALUES('source','',3,X'020000000800000000000000000000000000E03F');
INSERT INTO "relations" VALUES('target','',2,X'030000000800000000000000000000000000E03F');
INSERT INTO "relations" VALUES('source','vendor',2,X'030000000500000000000000000000000000F87F');
INSERT INTO "relations" VALUES('source','vendor',6,X'030000000700000001000000000000000000D03F');
CREATE TABLE sources (
	name TEXT NOT NULL, 
	imported TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	fingerprint TEXT, 
	PRIMARY KEY (name)
);
INSERT INTO "sources" VALUES('vendor','2027-01-07T00:16:14+00:00',2,'684c4d7276e1c41af3f5150c7415025afacb05bdb3258e3e292a20bc469da8d8');
CREATE TABLE state (
	id TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	snapshot_id TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "state" VALUES('21c6911f09a71d7e',9,NULL);
CREATE TABLE verdicts (
	list_id TEXT NOT NULL, 
	company TEXT NOT NULL, 
	verdict TEXT NOT NULL, 
	PRIMARY KEY (list_id, company), 
	FOREIGN KEY(list_id) REFERENCES lists (id) ON DELETE CASCADE
);
INSERT INTO "verdicts" VALUES('852bb3fae3cadc78','birch','approved');
INSERT INTO "verdicts" VALUES('f267c6a8c7561838','douglas','rejected');
CREATE TABLE words (
	number INTEGER NOT NULL, 
	text TEXT NOT NULL, 
	PRIMARY KEY (number), 
	UNIQUE (text)
);
INSERT INTO "words" VALUES(1,'2019-06');
INSERT INTO "words" VALUES(2,'alder');
INSERT INTO "words" VALUES(3,'birch');
INSERT INTO "words" VALUES(4,'cedar');
INSERT INTO "words" VALUES(5,'competitor');
INSERT INTO "words" VALUES(6,'douglas');
INSERT INTO "words" VALUES(7,'investment');
INSERT INTO "words" VALUES(8,'supplier');
CREATE INDEX parties_id ON parties (id);
CREATE INDEX affiliations_company ON affiliations (company);
CREATE INDEX ix_history_id ON history (id);
CREATE INDEX ix_changes_revision ON changes (revision);
CREATE INDEX ix_lists_workspace ON lists (workspace);
COMMIT;
