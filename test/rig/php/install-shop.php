<?php

/**
 * Sets the active WooCommerce up as a new shop that is open, with orders in tables of their own.
 */

declare(strict_types=1);

WC_Install::install();
// This waits for the first visit to wp-admin otherwise.
WC_Install::newly_installed();
update_option('woocommerce_coming_soon', 'no');
