CREATE TABLE baton_records (
    name text NOT NULL COLLATE pg_catalog."C",
    metadata jsonb NOT NULL,
    etag text NOT NULL,
    modified timestamp with time zone NOT NULL
)
WITH (fillfactor='50');
COMMENT ON TABLE baton_records IS 'baton format 1';
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/checkpoint/2', '{"epoch": "1798690059830", "offset": "-1", "starttime": "2200-01-01T00:00:00Z", "hubcreated": "2026-12-31T04:07:34.397Z", "sequencenumber": "-1"}', 'LJJXKJHVBQ7MSECVXO5ODFUAUP', '2026-12-31 04:07:39.855368+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/ownership/0', '{"load": "9.95", "epoch": "1798690059830", "ownerid": "last-3cwgff7uww"}', 'W2AI6PYQMGDWEST4OKJYCWJOOV', '2026-12-31 04:07:52.876369+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/checkpoint/0', '{"epoch": "1798690059830", "offset": "4905", "enqueued": "109@2026-12-31T04:07:53.2Z", "hubcreated": "2026-12-31T04:07:34.397Z", "sequencenumber": "109"}', '3V5VBWP57KL3RSJF7AGHTKZ6E2', '2026-12-31 04:07:53.254407+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/ownership/5', '{"epoch": "1798690065991", "ownerid": "last-3cwgff7uww", "trouble": "failed", "troubleerror": "partition+5+is+stopped%3A+events+after+the+checkpoint+have+expired+%285+events%2C+from+sequence+number+10%29%3A+choose+a+new+position+with+%60baton+reset+--partition+5+--to+earliest+--live+--execute%60", "troubleevent": "-1", "troublesince": "2026-12-31T04:07:40Z"}', 'KCLSKY2K3GCWXS7BJ7YXX722VT', '2026-12-31 04:07:53.012686+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/checkpoint/6', '{"epoch": "1798690059830", "offset": "405", "enqueued": "9@2026-12-31T04:07:38.506Z", "hubcreated": "2026-12-31T04:07:34.397Z", "sequencenumber": "9"}', 'DSAXOQUN5MC4RXGQG224EQIPEG', '2026-12-31 04:07:39.861388+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/ownership/3', '{"epoch": "1798690059830", "ownerid": "last-3cwgff7uww"}', 'LKXZTLNTWYSAJG6YJ4KPFHZNSO', '2026-12-31 04:07:53.029199+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/checkpoint/4', '{"epoch": "1798690058972", "offset": "405", "enqueued": "9@2026-12-31T04:07:38.506Z", "hubcreated": "2026-12-31T04:07:34.397Z", "sequencenumber": "9"}', 'R75MYQ4HXVYSACNIEB24HAEWQH', '2026-12-31 04:07:39.236494+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/ownership/1', '{"epoch": "1798690059830", "ownerid": "last-3cwgff7uww"}', 'KIMEDSSDCT2VQXUGZZM6T2GVHH', '2026-12-31 04:07:53.297214+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/checkpoint/3', '{"epoch": "1798690059830", "offset": "405", "unused": "1", "enqueued": "9@2026-12-31T04:07:38.506Z", "hubcreated": "2026-12-31T04:07:34.397Z", "sequencenumber": "9"}', 'ZLWJFOGO64WWEH7ZU64NQW6OM3', '2026-12-31 04:07:43.075155+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/ownership/6', '{"epoch": "1798690059830", "ownerid": "last-3cwgff7uww", "trouble": "held", "troubleerror": "to+skip+event+10%2C+run+%60baton+skip+--partition+6+--sequence+10+--execute%60%3A+the+Azure+SDK+cannot+decode+the+next+event%3A+%28connlost%29%3A+amqp%3Ainternal-error%3A+char+not+implemented", "troubleevent": "10", "troublesince": "2026-12-31T04:07:40Z"}', '3RRMFXX7JMT62CRMQLSHJCKSNG', '2026-12-31 04:07:52.394239+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/ownership/2', '{"epoch": "1798690059830", "ownerid": "last-3cwgff7uww"}', 'MXPUGJYHW4TCWX4N4LM5RCOG2W', '2026-12-31 04:07:52.638766+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/ownership/4', '{"epoch": "1798690058972", "ownerid": ""}', 'KBMQKN26H76KKQS4V7ZO3JET26', '2026-12-31 04:07:39.404381+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/changed', '{}', 'VJP7E33SI2KSJEFZRTWFGUNA43', '2026-12-31 04:07:39.808451+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/checkpoint/5', '{"epoch": "1798690059830", "offset": "405", "enqueued": "9@2026-12-31T04:07:38.506Z", "hubcreated": "2026-12-31T04:07:34.397Z", "sequencenumber": "9"}', '6SUNPTNEGY66WEN2KRRDI3IUKD', '2026-12-31 04:07:39.854208+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/suspension/4', '{"holder": "", "reason": "the+sink+is+down%3A+100%25+%26+more%2C+caf%C3%A9"}', 'ZXPPHQE6DDY33WN525GUCRQ5U6', '2026-12-31 04:07:39.568312+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/checkpoint/1', '{"epoch": "1798690059830", "offset": "-1", "hubcreated": "2026-12-31T04:07:34.397Z", "sequencenumber": "-1"}', 'G36GGREO3CRISWKV6ZSAYYLGMV', '2026-12-31 04:07:39.871526+00');
INSERT INTO baton_records VALUES ('127.0.0.1:43203/events/$default/member/last-3cwgff7uww', '{"beat": "10", "state": "active", "leasems": "600000", "features": "suspend,hint,load,seek"}', 'OOZQ4JFVCWSXHRHN2T6647LLPL', '2026-12-31 04:07:53.280692+00');
ALTER TABLE ONLY baton_records
    ADD CONSTRAINT baton_records_pkey PRIMARY KEY (name);
