//! One suite that holds SQLite and Valkey to the same behaviour.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::join_all;
use serde_json::json;
use toolcrib_core::ApprovalState::{Approved, Closed, Denied, Pending, Running};
use toolcrib_core::json::fields;
use toolcrib_core::{Approval, Approvals, Bucket, ErrorCode, KeyValue, Question, Rates, Secret, Write, Written};
use toolcrib_store::{LocalRates, Sqlite, Valkey};

use crate::harness;

/// Runs each case against both. `open` gives another handle on the same store, as another process has.
macro_rules! against_both {
    ($($case:ident),* $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $case() {
                let folder = tempfile::tempdir().unwrap();
                super::$case(|| super::Sqlite::new(folder.path())).await;
            }
        )*}

        mod valkey {$(
            #[tokio::test]
            async fn $case() {
                let Some(server) = crate::harness::Valkey::start() else { return };
                super::$case(|| super::connect(&server)).await;
            }
        )*}
    };
}

against_both![
    keys_are_listed_by_prefix_in_byte_order_and_in_pages,
    a_write_past_the_quota_changes_nothing_and_shrinking_always_works,
    of_racing_conditional_writes_one_is_made,
    an_approval_goes_through_its_states_and_comes_back_as_it_was_filed,
    the_same_request_shares_an_approval_unless_it_has_made_calls,
    of_racing_claims_one_gets_the_run,
    an_expired_approval_is_known_and_good_for_nothing,
    waiting_approvals_are_bounded_for_each_caller,
];

fn connect(server: &harness::Valkey) -> Valkey {
    Valkey::new(&Secret::new(server.url())).unwrap()
}

fn put(key: &str, bytes: usize) -> Write {
    Write { key: key.into(), value: Some(vec![0xff; bytes]), only_if: None }
}

async fn keys_are_listed_by_prefix_in_byte_order_and_in_pages<S: KeyValue>(open: impl Fn() -> S) {
    for key in ["b", "a%", "a*", "a", "a\0", "až", "A", ""] {
        open().write("p", put(key, 0), 1000).await.unwrap();
    }
    let store = open();
    assert_eq!(store.keys("p", "a", None, 9).await.unwrap(), ["a", "a\0", "a%", "a*", "až"]);
    assert_eq!(store.keys("p", "a", Some("a"), 2).await.unwrap(), ["a\0", "a%"]);
    assert_eq!(store.keys("p", "", None, 2).await.unwrap(), ["", "A"]);
    assert_eq!((store.get("p", "").await, store.get("p", "c").await), (Ok(Some(vec![])), Ok(None)));
    for other in ["other", "p:", "", "P"] {
        assert!(store.keys(other, "", None, 9).await.unwrap().is_empty());
    }
}

async fn a_write_past_the_quota_changes_nothing_and_shrinking_always_works<S: KeyValue>(open: impl Fn() -> S) {
    // An entry costs 32 bytes beside its key and value.
    let (store, exact) = (open(), 100 - 1 - 32);
    assert_eq!(store.write("p", put("k", exact), 100).await, Ok(Written::Done));
    assert_eq!(store.write("p", put("k", exact + 1), 100).await, Ok(Written::OverQuota));
    assert_eq!(store.get("p", "k").await, Ok(put("k", exact).value));
    assert_eq!(store.write("p", put("k", 1), 5).await, Ok(Written::Done));
    assert_eq!(store.write("p", Write { value: None, ..put("k", 0) }, 0).await, Ok(Written::Done));
    assert_eq!(store.write("p", put("l", exact), 100).await, Ok(Written::Done));
    assert_eq!(store.keys("p", "", None, 9).await.unwrap(), ["l"]);
}

async fn of_racing_conditional_writes_one_is_made<S: KeyValue>(open: impl Fn() -> S) {
    for (old, new) in [(None, 0), (Some(vec![]), 1), (Some(vec![0xff]), 2)] {
        let write =
            async |_| open().write("p", Write { only_if: Some(old.clone()), ..put("k", new) }, 100).await.unwrap();
        assert_eq!(join_all((0..8).map(write)).await.iter().filter(|&&it| it == Written::Done).count(), 1);
    }
}

fn approval(id: &str, request: &str) -> Approval {
    let now = UNIX_EPOCH + Duration::from_secs(UNIX_EPOCH.elapsed().unwrap().as_secs());
    Approval {
        id: id.into(),
        caller: "key:ada".into(),
        realm: "here".into(),
        request_key: request.into(),
        question: Question { tool_id: "a:b".into(), args: fields(json!({"z": u64::MAX, "a": ["é\0", {}, [], 0.1]})) },
        calls_made: Vec::new(),
        state: Pending,
        created: now,
        expires: now + Duration::from_hours(1),
    }
}

async fn an_approval_goes_through_its_states_and_comes_back_as_it_was_filed<S: Approvals>(open: impl Fn() -> S) {
    let (store, filed, run) = (open(), approval("1", "r"), vec![0, 0xff]);
    assert_eq!(
        (store.has_open().await, store.get("1").await, store.waiting().await),
        (Ok(false), Ok(None), Ok(vec![]))
    );
    assert_eq!(store.insert(filed.clone(), run.clone(), None).await.as_ref(), Ok(&filed));
    assert_eq!(open().waiting().await.unwrap(), std::slice::from_ref(&filed));
    assert_eq!(
        (store.find("key:bob", "r").await, store.find("key:ada", "r").await),
        (Ok(None), Ok(Some(filed.clone())))
    );
    assert_eq!((store.claim("1", Running).await, store.advance("1", Approved, Closed).await), (Ok(None), Ok(false)));

    assert_eq!((store.advance("1", Pending, Approved).await, store.waiting().await), (Ok(true), Ok(vec![])));
    assert_eq!(store.claim("1", Running).await, Ok(Some(run.clone())));
    let running = store.find("key:ada", "r").await.unwrap().unwrap();
    assert_eq!((running.state, running.question.args.len()), (Running, 0));

    store.put_back(filed.clone(), Closed, run.clone()).await.unwrap();
    assert_eq!(store.get("1").await.unwrap().unwrap().state, Running);
    store.put_back(filed.clone(), Running, run.clone()).await.unwrap();
    assert_eq!(store.get("1").await, Ok(Some(Approval { state: Approved, ..filed })));
    assert_eq!(store.claim("1", Running).await, Ok(Some(run)));
    store.insert(approval("2", "r"), vec![], Some("1".into())).await.unwrap();
    assert_eq!(store.get("1").await.unwrap().unwrap().state, Closed);

    assert_eq!(store.advance("2", Pending, Denied).await, Ok(true));
    assert_eq!(store.find("key:ada", "r").await.unwrap().unwrap().state, Denied);
    assert_eq!(store.advance("2", Denied, Closed).await, Ok(true));
    assert_eq!((store.find("key:ada", "r").await, store.has_open().await), (Ok(None), Ok(false)));
}

async fn the_same_request_shares_an_approval_unless_it_has_made_calls<S: Approvals>(open: impl Fn() -> S) {
    let file = async |approval| open().insert(approval, vec![1], None).await.unwrap().id;
    assert_eq!([file(approval("9", "r")).await, file(approval("8", "r")).await], ["9", "9"]);
    assert_eq!(file(Approval { calls_made: vec!["a:c".into()], ..approval("7", "r") }).await, "7");
    assert_eq!(file(Approval { caller: "subject:ada".into(), ..approval("6", "r") }).await, "6");
    let store = open();
    assert_eq!(store.waiting().await.unwrap().iter().map(|it| &it.id).collect::<Vec<_>>(), ["9", "7", "6"]);
    assert_eq!(store.find("key:ada", "r").await.unwrap().unwrap().id, "9");
    store.advance("7", Pending, Approved).await.unwrap();
    assert_eq!(store.find("key:ada", "r").await.unwrap().unwrap().calls_made, ["a:c"]);
}

async fn of_racing_claims_one_gets_the_run<S: Approvals>(open: impl Fn() -> S) {
    open().insert(approval("1", "r"), vec![7], None).await.unwrap();
    open().advance("1", Pending, Approved).await.unwrap();
    let claims = join_all((0..8).map(async |_| open().claim("1", Closed).await.unwrap())).await;
    assert_eq!(claims.into_iter().flatten().collect::<Vec<_>>(), [[7]]);
}

async fn an_expired_approval_is_known_and_good_for_nothing<S: Approvals>(open: impl Fn() -> S) {
    let (store, soon) = (open(), Duration::from_millis(200));
    for id in ["1", "2"] {
        store.insert(Approval { expires: SystemTime::now() + soon, ..approval(id, id) }, vec![7], None).await.unwrap();
    }
    store.advance("2", Pending, Approved).await.unwrap();
    tokio::time::sleep(soon).await;
    assert_eq!((store.advance("1", Pending, Approved).await, store.claim("2", Running).await), (Ok(false), Ok(None)));
    assert_eq!(
        (store.waiting().await, store.find("key:ada", "1").await, store.has_open().await),
        (Ok(vec![]), Ok(None), Ok(false))
    );
    let known = store.get("1").await.unwrap().unwrap();
    assert!(known.has_expired() && known.question.args.is_empty());
}

async fn waiting_approvals_are_bounded_for_each_caller<S: Approvals>(open: impl Fn() -> S) {
    let store = open();
    let file = async |n: u32| store.insert(approval(&n.to_string(), &n.to_string()), vec![], None).await.map(drop);
    for n in 0..100 {
        file(n).await.unwrap();
    }
    assert_eq!(file(100).await.unwrap_err().code, ErrorCode::LimitExceeded);
    store.insert(Approval { caller: "key:bob".into(), ..approval("b", "r") }, vec![], None).await.unwrap();
    store.advance("0", Pending, Denied).await.unwrap();
    assert_eq!(file(100).await, Ok(()));

    let large = async |id, caller: &str| {
        store.insert(Approval { caller: caller.into(), ..approval(id, id) }, vec![0; 32 << 20], None).await.is_ok()
    };
    assert_eq!(
        [large("c", "key:bob").await, large("d", "key:bob").await, large("e", "key:eve").await],
        [true, false, true]
    );
}

#[tokio::test]
async fn a_call_is_taken_from_all_its_buckets_or_from_none_in_memory_and_in_valkey() {
    async fn check(rates: impl Rates) {
        let bucket = |key: &str, burst| Bucket { key: key.into(), interval: Duration::from_hours(1), burst };
        let both = [bucket("wide", 3), bucket("narrow", 1)];
        assert_eq!(rates.take(&both).await, Ok(None));
        let wait = rates.take(&both).await.unwrap().unwrap();
        assert!(wait > Duration::from_mins(50) && wait <= Duration::from_hours(1), "{wait:?}");
        let taken = join_all((0..8).map(|_| rates.take(&both[..1]))).await;
        assert_eq!(taken.iter().filter(|&it| *it == Ok(None)).count(), 2);

        let quick = [Bucket { interval: Duration::from_millis(50), ..bucket("quick", 1) }];
        rates.take(&quick).await.unwrap();
        tokio::time::sleep(Duration::from_millis(60)).await;
        assert_eq!(rates.take(&quick).await, Ok(None));
    }
    check(LocalRates::default()).await;
    if let Some(server) = harness::Valkey::start() {
        check(connect(&server)).await;
    }
}

#[tokio::test]
async fn a_valkey_that_a_newer_version_has_used_is_refused_and_left_untouched() {
    let Some(server) = harness::Valkey::start() else { return };
    server.command("SET toolcrib:format 99");
    let error = connect(&server).write("p", put("k", 1), 100).await.unwrap_err();
    assert!(error.message.contains("format version 99"), "{error}");
    assert!(server.command("DBSIZE").contains(":1\r"));
}
