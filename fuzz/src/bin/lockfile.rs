#![no_main]
belljar_fuzz::target!(lockfile);
