/*M!999999\- enable the sandbox mode */ 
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
(1,'{\"kind\":\"catch\",\"job_id\":5,\"batch_id\":1,\"created\":\"2026-12-31 11:48:01\"}',0),
(2,'{\"kind\":\"finally\",\"job_id\":5,\"batch_id\":1,\"created\":\"2026-12-31 11:48:01\"}',0);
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
(4,63965936880,4099467007004625965,1334469379403787674,1,0,0,60,0,'2026-12-31 11:48:01');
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
(3,'2026-12-31 11:48:00.397504'),
(2,'2026-12-31 11:48:00.554939');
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
  `origin` varchar(1024) DEFAULT NULL COMMENT 'the PHP file that gave the limit at dispatch',
  `mentions` int(11) DEFAULT NULL COMMENT 'how often that file then said rate_limit',
  `expires_at` datetime(3) DEFAULT NULL COMMENT 'UTC',
  PRIMARY KEY (`handler`,`source`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `wp_queuety_worker_limits` VALUES
('Limits\\Throttled','middleware',3,60000,NULL,NULL,'2026-12-31 11:49:10.430'),
('api','operator',5,60000,NULL,NULL,NULL),
('mail','config',50,600000,NULL,NULL,NULL),
('newsletter','dispatch',2,3600000,'plugins/shop.php',1,NULL);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `wp_queuety_worker_state` (
  `name` varchar(64) NOT NULL,
  `value` mediumtext NOT NULL,
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `wp_queuety_worker_state` VALUES
('abilities:4099467007004625965','{\"php\":true,\"go_handlers\":null}'),
('budgets','{\"queues\":{},\"groups\":{}}'),
('format','1'),
('gate','0');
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
(4099467007004625965,'vm',20341,'default',1,'2026-12-31 11:48:01','2026-12-31 11:48:01.327');
/*M!999999\- enable the sandbox mode */ 
INSERT INTO `wp_queuety_jobs` (`id`, `queue`, `handler`, `payload`, `payload_hash`, `priority`, `status`, `attempts`, `max_attempts`, `available_at`, `reserved_at`, `completed_at`, `failed_at`, `error_message`, `workflow_id`, `step_index`, `depends_on`, `batch_id`, `concurrency_group`, `concurrency_limit`, `cost_units`, `heartbeat_data`, `created_at`) VALUES (1,'idle','newsletter','[]',NULL,0,'pending',0,3,'2026-12-31 11:47:59',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,'2026-12-31 11:47:59'),
(2,'default','Limits\\Throttled','[]',NULL,0,'completed',1,3,'2026-12-31 11:47:59','2026-12-31 11:48:00','2026-12-31 11:48:00',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,'2026-12-31 11:47:59'),
(3,'default','mail','{\"account\":\"acme\"}',NULL,0,'completed',1,3,'2026-12-31 11:47:59','2026-12-31 11:48:00','2026-12-31 11:48:00',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,'2026-12-31 11:47:59'),
(4,'default','Slow','{\"account\":\"zeta\"}',NULL,0,'processing',1,3,'2026-12-31 11:48:00','2026-12-31 11:48:01',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,'2026-12-31 11:48:00'),
(5,'idle','mail','[]',NULL,0,'buried',0,3,'2026-12-31 11:48:01',NULL,NULL,'2026-12-31 11:48:02','Manually buried via CLI.',NULL,NULL,NULL,1,NULL,NULL,1,NULL,'2026-12-31 11:48:01');
INSERT INTO `wp_queuety_logs` (`id`, `job_id`, `workflow_id`, `step_index`, `handler`, `queue`, `event`, `attempt`, `duration_ms`, `memory_peak_kb`, `error_message`, `error_class`, `error_trace`, `context`, `created_at`) VALUES (1,3,NULL,NULL,'mail','default','started',1,NULL,NULL,NULL,NULL,NULL,NULL,'2026-12-31 11:48:00'),
(2,3,NULL,NULL,'mail','default','completed',1,5,93,NULL,NULL,NULL,NULL,'2026-12-31 11:48:00'),
(3,2,NULL,NULL,'Limits\\Throttled','default','started',1,NULL,NULL,NULL,NULL,NULL,NULL,'2026-12-31 11:48:00'),
(4,2,NULL,NULL,'Limits\\Throttled','default','completed',1,29,74,NULL,NULL,NULL,NULL,'2026-12-31 11:48:00'),
(5,4,NULL,NULL,'Slow','default','started',1,NULL,NULL,NULL,NULL,NULL,NULL,'2026-12-31 11:48:01');
INSERT INTO `wp_queuety_batches` (`id`, `name`, `total_jobs`, `pending_jobs`, `failed_jobs`, `failed_job_ids`, `options`, `cancelled_at`, `created_at`, `finished_at`) VALUES (1,NULL,1,0,1,'[5]','{\"catch\":\"Done\",\"finally\":\"Done\"}',NULL,'2026-12-31 11:48:01','2026-12-31 11:48:02');
