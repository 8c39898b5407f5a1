/*M!999999\- enable the sandbox mode */ 
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `wp_queuety_worker_burials` (
  `id` bigint(20) unsigned NOT NULL AUTO_INCREMENT,
  `burial` mediumtext NOT NULL COMMENT 'JSON',
  `worker_id` bigint(20) NOT NULL COMMENT 'who has reserved it, or 0',
  `buried_at` datetime NOT NULL COMMENT 'UTC',
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `wp_queuety_worker_callbacks` (
  `id` bigint(20) unsigned NOT NULL AUTO_INCREMENT,
  `callback` mediumtext NOT NULL COMMENT 'JSON',
  `worker_id` bigint(20) NOT NULL COMMENT 'who has reserved it, or 0',
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `wp_queuety_worker_callbacks` VALUES
(1,'{\"kind\":\"catch\",\"job_id\":5,\"batch_id\":1,\"created\":\"2026-12-31 11:48:05\"}',0),
(2,'{\"kind\":\"finally\",\"job_id\":5,\"batch_id\":1,\"created\":\"2026-12-31 11:48:05\"}',0);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `wp_queuety_worker_claims` (
  `job_id` bigint(20) unsigned NOT NULL,
  `job_created` bigint(20) NOT NULL COMMENT 'TO_SECONDS(jobs.created_at)',
  `worker_id` bigint(20) NOT NULL COMMENT '0 once the claim has ended',
  `token` bigint(20) NOT NULL,
  `attempt` tinyint(3) unsigned NOT NULL,
  `crashes` tinyint(3) unsigned NOT NULL,
  `is_last` tinyint(1) NOT NULL,
  `retry_seconds` int(10) unsigned NOT NULL,
  `owes_burial` tinyint(1) NOT NULL,
  `claimed_at` datetime NOT NULL COMMENT 'the clock of logs.created_at',
  PRIMARY KEY (`job_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `wp_queuety_worker_claims` VALUES
(4,63965936883,7458038106332585317,351970848896921615,1,0,0,60,0,'2026-12-31 11:48:05');
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `wp_queuety_worker_finishes` (
  `job_id` bigint(20) unsigned NOT NULL,
  `logged_at` datetime(6) NOT NULL COMMENT 'the clock of logs.created_at',
  PRIMARY KEY (`job_id`),
  KEY `idx_logged` (`logged_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `wp_queuety_worker_finishes` VALUES
(3,'2026-12-31 11:48:03.011676'),
(2,'2026-12-31 11:48:03.120984');
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `wp_queuety_worker_handlers` (
  `name` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `seen_at` datetime NOT NULL COMMENT 'UTC',
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `wp_queuety_worker_limits` (
  `handler` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `source` varchar(16) NOT NULL,
  `max_runs` bigint(20) NOT NULL,
  `window_ms` bigint(20) NOT NULL,
  `origin` varchar(1024) DEFAULT NULL COMMENT 'the further limits of a middleware, or what an older companion writes',
  `mentions` int(11) DEFAULT NULL COMMENT 'written only by older companions',
  `expires_at` datetime(3) DEFAULT NULL COMMENT 'UTC',
  `given_at` datetime DEFAULT current_timestamp() COMMENT 'the clock of logs.created_at',
  PRIMARY KEY (`handler`,`source`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `wp_queuety_worker_limits` VALUES
('Limits\\Throttled','middleware',3,60000,' 10/3600000',NULL,'2026-12-31 12:48:12.991','2026-12-31 11:48:02'),
('api','operator',5,60000,NULL,NULL,NULL,'2026-12-31 11:47:59'),
('mail','config',50,600000,NULL,NULL,NULL,'2026-12-31 11:48:02'),
('newsletter','dispatch',2,3600000,NULL,NULL,NULL,'2026-12-31 11:48:01');
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `wp_queuety_worker_network` (
  `id` bigint(20) NOT NULL,
  `host` varchar(255) NOT NULL,
  `pid` int(11) NOT NULL,
  `queues` text NOT NULL,
  `slots` int(11) NOT NULL,
  `started_at` datetime NOT NULL COMMENT 'UTC',
  `beat_at` datetime(3) NOT NULL COMMENT 'UTC',
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `wp_queuety_worker_network` VALUES
(3100326778489857955,'vm',20446,'default',1,'2026-12-31 11:48:03','2026-12-31 11:48:03.943');
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `wp_queuety_worker_quota_keys` (
  `meter` varbinary(255) NOT NULL,
  `series` bigint(20) NOT NULL,
  `spent` bigint(20) NOT NULL DEFAULT 0 COMMENT 'the running total',
  `units` bigint(20) NOT NULL DEFAULT 0 COMMENT 'its last step',
  `ended_at` datetime(6) DEFAULT NULL COMMENT 'UTC',
  `keep_ms` bigint(20) NOT NULL DEFAULT 0,
  `held_until` datetime(6) DEFAULT NULL COMMENT 'UTC',
  `turn_of` bigint(20) NOT NULL DEFAULT 0,
  `turn_until` datetime(6) DEFAULT NULL COMMENT 'UTC',
  `backoff` int(11) NOT NULL DEFAULT 0 COMMENT 'seconds',
  PRIMARY KEY (`meter`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `wp_queuety_worker_quota_keys` VALUES
(0x63726D3A61636D65,7083169239336075710,1,1,'2026-12-31 11:48:03.034040',86400000,'2026-12-31 12:48:03.644701',0,NULL,0);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `wp_queuety_worker_quota_running` (
  `token` bigint(20) NOT NULL,
  `job_id` bigint(20) unsigned NOT NULL,
  `meter` varbinary(255) NOT NULL,
  `units` bigint(20) NOT NULL,
  `keep_ms` bigint(20) NOT NULL,
  `worker_id` bigint(20) NOT NULL,
  PRIMARY KEY (`token`,`job_id`,`meter`),
  KEY `idx_meter` (`meter`,`units`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `wp_queuety_worker_quota_running` VALUES
(351970848896921615,4,0x63726D3A7A657461,1,86400000,7458038106332585317);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `wp_queuety_worker_quota_spends` (
  `series` bigint(20) NOT NULL,
  `ended_at` datetime(6) NOT NULL COMMENT 'UTC',
  `spent` bigint(20) NOT NULL,
  `units` bigint(20) NOT NULL,
  `expires_at` datetime(6) NOT NULL COMMENT 'UTC',
  PRIMARY KEY (`series`,`ended_at`,`spent`),
  KEY `idx_expires` (`expires_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `wp_queuety_worker_quota_spends` VALUES
(7083169239336075710,'2026-12-31 11:48:03.034040',1,1,'2027-01-01 11:48:03.034040');
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `wp_queuety_worker_quotas` (
  `source` varchar(16) NOT NULL,
  `name` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL COMMENT 'of the quota, or of the handler that declares',
  `definition` mediumtext NOT NULL COMMENT 'JSON',
  PRIMARY KEY (`source`,`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `wp_queuety_worker_quotas` VALUES
('operator','crm','{\"quotas\":[{\"name\":\"crm\",\"windows\":[{\"max\":40,\"nanoseconds\":10000000000},{\"max\":10000,\"nanoseconds\":86400000000000}],\"per\":\"account\"}],\"handlers\":[\"mail\",\"Slow\"]}');
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `wp_queuety_worker_state` (
  `name` varchar(64) NOT NULL,
  `value` mediumtext NOT NULL,
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `wp_queuety_worker_state` VALUES
('abilities:7458038106332585317','{\"php\":true,\"go_handlers\":null,\"quotas\":true}'),
('budgets','{\"queues\":{},\"groups\":{}}'),
('format','1'),
('gate','PCZWZDZWP3X3DAGJ44XLHVC42K');
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `wp_queuety_worker_workers` (
  `id` bigint(20) NOT NULL,
  `host` varchar(255) NOT NULL,
  `pid` int(11) NOT NULL,
  `queues` text NOT NULL,
  `slots` int(11) NOT NULL,
  `started_at` datetime NOT NULL COMMENT 'UTC',
  `beat_at` datetime(3) NOT NULL COMMENT 'UTC',
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `wp_queuety_worker_workers` VALUES
(7458038106332585317,'vm',20446,'default',1,'2026-12-31 11:48:05','2026-12-31 11:48:05.247');
/*M!999999\- enable the sandbox mode */ 
INSERT INTO `wp_queuety_jobs` (`id`, `queue`, `handler`, `payload`, `payload_hash`, `priority`, `status`, `attempts`, `max_attempts`, `available_at`, `reserved_at`, `completed_at`, `failed_at`, `error_message`, `workflow_id`, `step_index`, `depends_on`, `batch_id`, `concurrency_group`, `concurrency_limit`, `cost_units`, `heartbeat_data`, `created_at`) VALUES (1,'idle','newsletter','[]',NULL,0,'pending',0,3,'2026-12-31 11:48:01',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,'2026-12-31 11:48:01'),
(2,'default','Limits\\Throttled','[]',NULL,0,'completed',1,3,'2026-12-31 11:48:01','2026-12-31 11:48:03','2026-12-31 11:48:03',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,'2026-12-31 11:48:01'),
(3,'default','mail','{\"account\":\"acme\"}',NULL,0,'completed',1,3,'2026-12-31 11:48:01','2026-12-31 11:48:02','2026-12-31 11:48:03',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,'2026-12-31 11:48:01'),
(4,'default','Slow','{\"account\":\"zeta\"}',NULL,0,'processing',1,3,'2026-12-31 11:48:03','2026-12-31 11:48:05',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,'2026-12-31 11:48:03'),
(5,'idle','mail','[]',NULL,0,'buried',0,3,'2026-12-31 11:48:05',NULL,NULL,'2026-12-31 11:48:05','Manually buried via CLI.',NULL,NULL,NULL,1,NULL,NULL,1,NULL,'2026-12-31 11:48:05');
INSERT INTO `wp_queuety_logs` (`id`, `job_id`, `workflow_id`, `step_index`, `handler`, `queue`, `event`, `attempt`, `duration_ms`, `memory_peak_kb`, `error_message`, `error_class`, `error_trace`, `context`, `created_at`) VALUES (1,3,NULL,NULL,'mail','default','started',1,NULL,NULL,NULL,NULL,NULL,NULL,'2026-12-31 11:48:02'),
(2,3,NULL,NULL,'mail','default','completed',1,6,4,NULL,NULL,NULL,NULL,'2026-12-31 11:48:03'),
(3,2,NULL,NULL,'Limits\\Throttled','default','started',1,NULL,NULL,NULL,NULL,NULL,NULL,'2026-12-31 11:48:03'),
(4,2,NULL,NULL,'Limits\\Throttled','default','completed',1,5,5,NULL,NULL,NULL,NULL,'2026-12-31 11:48:03'),
(5,4,NULL,NULL,'Slow','default','started',1,NULL,NULL,NULL,NULL,NULL,NULL,'2026-12-31 11:48:05');
INSERT INTO `wp_queuety_batches` (`id`, `name`, `total_jobs`, `pending_jobs`, `failed_jobs`, `failed_job_ids`, `options`, `cancelled_at`, `created_at`, `finished_at`) VALUES (1,NULL,1,0,1,'[5]','{\"catch\":\"Done\",\"finally\":\"Done\"}',NULL,'2026-12-31 11:48:05','2026-12-31 11:48:05');
