//! The listening socket and the routes.

use std::io::Write;
use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodFilter, MethodRouter, get, on};
use axum::{Router, middleware};
use belljar_sys::files::{AtPath, create_private_dir};
use belljar_sys::{Dirs, ui_port};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{self, Runtime};
use tokio::signal::unix::{SignalKind, signal};

use crate::app::App;
use crate::visit::{Mistake, Visit};
use crate::{actions, export, gate, views};

/// How many pages are made at once.
const WORKERS: usize = 4;
const LARGEST_FORM: usize = 64 << 10;

type Handler = fn(&Visit) -> anyhow::Result<Response>;

const PAGES: [(&str, Handler); 11] = [
    ("/", views::sessions::page),
    ("/search", views::search::page),
    ("/health", views::health::page),
    ("/pulse", views::pulse),
    ("/sessions/{session}", views::overview::page),
    ("/sessions/{session}/timeline", views::timeline::page),
    ("/sessions/{session}/changes", views::changes::page),
    ("/sessions/{session}/network", views::network::page),
    ("/sessions/{session}/graph", views::graph::page),
    ("/sessions/{session}/events", views::events::page),
    ("/sessions/{session}/events/{seq}", views::evidence::page),
];

const ACTIONS: [(&str, Handler); 6] = [
    ("allow", |visit| visit.act(actions::allow)),
    ("release", |visit| visit.act(actions::release)),
    ("held", |visit| visit.act(actions::decide)),
    ("mark", |visit| visit.act(actions::mark)),
    ("tick", |visit| visit.act(actions::tick)),
    ("export", export::download),
];

const ASSETS: [(&str, &str, &str); 3] = [
    ("/style.css", "text/css; charset=utf-8", crate::STYLE),
    ("/app.js", "text/javascript; charset=utf-8", include_str!("../assets/app.js")),
    ("/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// Listens on loopback from the moment that it is made.
pub struct Server {
    app: Arc<App>,
    runtime: Runtime,
    listener: TcpListener,
    _reservation: OwnedFd,
}

impl Server {
    /// Port 0 takes any that is free.
    pub fn bind(dirs: Dirs, port: u16) -> anyhow::Result<Self> {
        let runtime = runtime::Builder::new_current_thread()
            .max_blocking_threads(WORKERS)
            .enable_all()
            .build()?;
        let listen = || {
            let _context = runtime.enter();
            let socket = TcpSocket::new_v4()?;
            socket.set_reuseaddr(true)?;
            socket.set_nodelay(true)?;
            socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
            let port = socket.local_addr()?.port();
            // Before listening, so that no jar that had been offered the port gets in first.
            let reservation = ui_port::reserve(port)?;
            Ok::<_, std::io::Error>((socket.listen(128)?, port, reservation))
        };
        let (listener, port, _reservation) = listen().map_err(|cause| {
            anyhow::anyhow!("cannot listen on port {port}: {cause}\nChoose another with --port.")
        })?;
        let mut token = [0; 16];
        getrandom::fill(&mut token).context("cannot get random bytes")?;
        let app = Arc::new(App::new(dirs, hex::encode(token), port));
        Ok(Self { app, runtime, listener, _reservation })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}{}/", self.app.port, self.app.base())
    }

    /// A private file that leads a browser to the pages, since any user can read a program's
    /// arguments. It goes at the first visit.
    pub fn doorway(&self) -> anyhow::Result<PathBuf> {
        let state = &self.app.dirs.state;
        create_private_dir(state)?;
        let file = tempfile::Builder::new().prefix("ui-").suffix(".html").tempfile_in(state);
        let mut file = file.at("write in", state)?;
        let url = self.url();
        write!(file, r#"<!doctype html><meta http-equiv="refresh" content="0;url={url}">"#)?;
        let path = file.path().to_owned();
        *self.app.doorway.lock() = Some(file.into_temp_path());
        Ok(path)
    }

    /// Serves until the process is told to end.
    pub fn run(self) -> anyhow::Result<()> {
        let Self { app, runtime, listener, _reservation } = self;
        app.catalog.start()?;
        let served = runtime.block_on(async {
            let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
            let [interrupt, terminate, hangup] = kinds.map(signal);
            let (mut interrupt, mut terminate, mut hangup) = (interrupt?, terminate?, hangup?);
            tokio::select! {
                served = axum::serve(listener, routes(&app)) => served,
                _ = interrupt.recv() => Ok(()),
                _ = terminate.recv() => Ok(()),
                _ = hangup.recv() => Ok(()),
            }
        });
        app.visited();
        runtime.shutdown_timeout(std::time::Duration::from_secs(2));
        Ok(served?)
    }
}

fn routes(app: &Arc<App>) -> Router {
    let base = app.base();
    let home = |State(app): State<Arc<App>>| async move { Redirect::to(&(app.base() + "/")) };
    let mut router = Router::new().route(&base, get(home));
    for (path, page) in PAGES {
        router = router.route(&format!("{base}{path}"), route(MethodFilter::GET, page));
    }
    for (name, action) in ACTIONS {
        let path = format!("{base}/sessions/{{session}}/{name}");
        router = router.route(&path, route(MethodFilter::POST, action));
    }
    for (path, kind, content) in ASSETS {
        let asset = move || async move { ([(CONTENT_TYPE, kind)], content) };
        router = router.route(&format!("{base}{path}"), get(asset));
    }
    let missing = |_: &Visit| Err(Mistake::missing("there is no such page").into());
    router
        .fallback(route(MethodFilter::GET, missing))
        .layer(DefaultBodyLimit::max(LARGEST_FORM))
        .layer(middleware::from_fn_with_state(app.clone(), gate::check))
        .with_state(app.clone())
}

fn route(method: MethodFilter, handler: Handler) -> MethodRouter<Arc<App>> {
    on(method, move |visit: Visit| async move {
        let answer = move || handler(&visit).unwrap_or_else(|error| visit.fail(&error));
        tokio::task::spawn_blocking(answer).await.unwrap_or_else(|_| {
            let status = axum::http::StatusCode::INTERNAL_SERVER_ERROR;
            (status, "belljar crashed while making this page; its terminal says where.\n")
                .into_response()
        })
    })
}
