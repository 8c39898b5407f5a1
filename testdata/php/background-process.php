<?php

// An import on WooCommerce's copy of WP_Background_Process. This needs plain.php.

namespace Background;

add_action('plugins_loaded', function () {
    require_once WC_ABSPATH . 'includes/libraries/wp-async-request.php';
    require_once WC_ABSPATH . 'includes/libraries/wp-background-process.php';

    class Import extends \WP_Background_Process
    {
        protected $action = 'import';

        protected function task($item)
        {
            \Plain\mark("item $item");
            return false;
        }
    }

    $GLOBALS['background_import'] = new Import();
});
