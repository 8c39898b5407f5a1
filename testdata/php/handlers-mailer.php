<?php

// A mail plugin: it puts its own mailer in place while the site boots, and keeps its SMTP connection open.

require_once ABSPATH . WPINC . '/PHPMailer/PHPMailer.php';
require_once ABSPATH . WPINC . '/PHPMailer/SMTP.php';
require_once ABSPATH . WPINC . '/PHPMailer/Exception.php';

add_action('plugins_loaded', function () {
    remove_all_filters('pre_wp_mail');
    $GLOBALS['phpmailer'] = new class (true) extends PHPMailer\PHPMailer\PHPMailer {
        public function send()
        {
            $this->isSMTP();
            [$this->Host, $this->SMTPKeepAlive] = [SMTP_ADDRESS, true];
            return parent::send();
        }
    };
});
