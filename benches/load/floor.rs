//! The least that any program could do: allow a review with axum on rustls, or parse a file. It uses nothing of podfit's.

use std::{borrow::Cow, fs, net::SocketAddr, path::PathBuf, sync::Arc};

use axum::{Router, routing::post};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long)]
    listen: SocketAddr,
    #[arg(long)]
    tls_cert: PathBuf,
    #[arg(long)]
    tls_key: PathBuf,
}

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    uid: Cow<'a, str>,
}

#[tokio::main]
pub async fn serve(args: &Args) {
    let allow = async |body: Bytes| {
        let uid = serde_json::from_slice::<Review>(&body).unwrap().request.uid;
        let envelope = r#""apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview""#;
        (
            [(CONTENT_TYPE, "application/json")],
            format!(r#"{{{envelope},"response":{{"uid":"{uid}","allowed":true}}}}"#),
        )
    };
    let router = Router::new()
        .route("/validate", post(allow))
        .route("/mutate", post(allow));
    // This builds the routes once, not for each request.
    let service = TowerToHyperService::new(router.with_state(()));
    let (tls, listener) = (
        acceptor(args),
        TcpListener::bind(args.listen).await.unwrap(),
    );
    loop {
        let (socket, _) = listener.accept().await.unwrap();
        let (tls, service) = (tls.clone(), service.clone());
        tokio::spawn(async move {
            socket.set_nodelay(true).ok()?;
            let stream = TokioIo::new(tls.accept(socket).await.ok()?);
            http1::Builder::new()
                .serve_connection(stream, service)
                .await
                .ok()
        });
    }
}

#[expect(deprecated, reason = "ring is podfit's provider")]
fn acceptor(args: &Args) -> TlsAcceptor {
    let certificate = CertificateDer::from_pem_file(&args.tls_cert).unwrap();
    let key = PrivateKeyDer::from_pem_file(&args.tls_key).unwrap();
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key);
    Arc::new(config.unwrap()).into()
}

pub fn parse(files: &[PathBuf]) {
    for file in files {
        // Freeing the tree would flatter podfit.
        std::mem::forget(
            serde_json::from_slice::<serde_json::Value>(&fs::read(file).unwrap()).unwrap(),
        );
    }
}
