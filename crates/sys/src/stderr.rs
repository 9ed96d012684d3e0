//! `eprint!` and `eprintln!` that do not panic. A crate takes them with `#[macro_use]`.
//!
//! Standard error may be a pipe that was closed, as in `belljar run make 2>&1 | head`, or a
//! terminal that has hung up. That must neither end a session nor change an exit status.

#[macro_export]
macro_rules! eprint {
    ($($text:tt)*) => {{
        let _ = ::std::io::Write::write_fmt(&mut ::std::io::stderr(), format_args!($($text)*));
    }};
}

#[macro_export]
macro_rules! eprintln {
    ($($text:tt)+) => {
        $crate::eprint!("{}\n", format_args!($($text)+))
    };
}
