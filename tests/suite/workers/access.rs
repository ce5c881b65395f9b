//! Who may call a worker: the token, the version and TLS.

use firndb::ErrorKind;
use tonic::codegen::http::Request;
use tonic::transport::Endpoint;
use tower::ServiceExt;

use super::*;
use crate::support::fails;

const QUERY: &str = "SELECT k, SUM(d) FROM t GROUP BY k ORDER BY k";

fn refusal(command: &mut Command) -> String {
    let output = command.args(["--listen", "127.0.0.1:0"]).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b""[..]));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_worker_does_not_start_without_a_token_or_with_what_it_cannot_use() {
    let directory = tempfile::tempdir().unwrap();
    let blank = directory.path().join("blank");
    std::fs::write(&blank, "\n").unwrap();
    assert!(refusal(worker_command().env_remove(TOKEN_VARIABLE)).contains(TOKEN_VARIABLE));
    assert!(refusal(worker_command().arg("--token-file").arg(&blank)).contains("need a shared token"));
    assert!(refusal(worker_command().args(["--memory-limit", "lots"])).contains("'lots'"));
    assert!(
        refusal(worker_command().arg("--tls-key").arg(&blank).arg("--tls-certificate").arg(&blank)).contains("PEM")
    );
}

#[test]
fn a_worker_ends_with_its_standard_input() {
    let mut worker = Worker::start();
    drop(worker.process.stdin.take());
    assert!(worker.process.wait().unwrap().success());
}

#[test]
fn a_worker_with_another_token_refuses_the_statement() {
    if !has_token() {
        return;
    }
    let directory = tempfile::tempdir().unwrap();
    let with_file = |name: &str, token: &str| {
        std::fs::write(directory.path().join(name), format!("{token}\n")).unwrap();
        let mut command = worker_command();
        command.env_remove(TOKEN_VARIABLE).args(["--listen", "127.0.0.1:0", "--token-file"]);
        Worker::start_as(command.arg(directory.path().join(name)))
    };
    let workers = [with_file("same", TOKEN), with_file("other", "another secret")];
    Pair::tiny(&workers[..1]).filled().agree(QUERY);
    let outcome = rows(&mut Pair::tiny(&workers).filled().coordinator, QUERY);
    assert!(!outcome.as_ref().unwrap_err().to_string().contains(TOKEN));
    fails(outcome, ErrorKind::Invalid, &[&workers[1].url, "refused the token", TOKEN_VARIABLE]);
}

#[test]
fn every_call_needs_the_token_and_the_same_version() {
    let worker = Worker::start();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let answer = |call: &str, token: &str, version: &str| {
        let request = Request::post(format!("{}/worker.WorkerService/{call}", worker.url))
            .header("content-type", "application/grpc")
            .header("authorization", format!("Bearer {token}"))
            .header("firndb-version", version);
        let response = runtime.block_on(async {
            let channel = Endpoint::from_shared(worker.url.clone()).unwrap().connect().await.unwrap();
            channel.oneshot(request.body(tonic::body::Body::empty()).unwrap()).await.unwrap()
        });
        tonic::Status::from_header_map(response.headers()).unwrap()
    };
    let ours = env!("CARGO_PKG_VERSION");
    for call in ["CoordinatorChannel", "ExecuteTask"] {
        assert_eq!(answer(call, "wrong", ours).code(), tonic::Code::Unauthenticated);
        assert_ne!(answer(call, TOKEN, ours).code(), tonic::Code::Unauthenticated);
        let expected = format!("it is firndb {ours} and its caller is firndb 0.0.1; run the same version everywhere");
        assert_eq!(answer(call, TOKEN, "0.0.1").message(), expected);
    }
}

/// Makes `name.crt` and `name.key`, for an authority or, with one, for a server on loopback.
fn certify(directory: &Path, name: &str, authority: Option<&str>) {
    let mut request = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={name} \
         -keyout {name}.key -out {name}.crt"
    );
    if let Some(authority) = authority {
        request += &format!(" -CA {authority}.crt -CAkey {authority}.key");
        request += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    }
    let output = Command::new("openssl").args(request.split(' ')).current_dir(directory).output();
    let output = output.expect("this test needs the openssl program");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn workers_and_coordinators_speak_tls_and_check_certificates() {
    const AUTHORITY_VARIABLE: &str = "FIRNDB_WORKER_CA_FILE";
    let scratch = tempfile::tempdir().unwrap();
    let trusted = scratch.path().join("trusted.crt");
    if !is_rerun_with(&[(TOKEN_VARIABLE, TOKEN.as_ref()), (AUTHORITY_VARIABLE, trusted.as_ref())]) {
        return;
    }
    let trusted = std::path::PathBuf::from(std::env::var_os(AUTHORITY_VARIABLE).unwrap());
    let directory = trusted.parent().unwrap();
    for (name, authority) in [("trusted", None), ("unknown", None), ("good", Some("trusted")), ("bad", Some("unknown"))]
    {
        certify(directory, name, authority);
    }
    let start = |name: &str| {
        let files = ["--tls-certificate", &format!("{name}.crt"), "--tls-key", &format!("{name}.key")];
        Worker::start_as(worker_command().args(["--listen", "127.0.0.1:0"]).args(files).current_dir(directory))
    };
    let mut workers = [start("good"), start("good"), start("bad")];
    assert!(workers[0].url.starts_with("https://"));
    let mut pair = Pair::tiny(&workers[..2]).filled();
    pair.agree(QUERY);
    assert!(pair.plan_on_workers(QUERY).contains("Repartition") && pair.files_touched_by_coordinator() == 0);

    let outcome = rows(&mut Pair::tiny(&workers[2..]).filled().coordinator, QUERY);
    fails(outcome, ErrorKind::Io, &[&workers[2].url, "certificate", AUTHORITY_VARIABLE]);
    workers[0].url = workers[0].url.replace("https", "http");
    let outcome = rows(&mut Pair::tiny(&workers[..1]).filled().coordinator, QUERY);
    fails(outcome, ErrorKind::Io, &[&workers[0].url]);
}
