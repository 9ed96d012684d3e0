#![no_main]
belljar_fuzz::target!(feed);
