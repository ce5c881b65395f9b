//! What scenarios cannot show of scripts: how they are split, cancelled and limited, and their deadlocks.

use firndb::{ErrorKind, Result, Session, StatementSplitter};

use crate::support::{TestDb, fails, run};

#[test]
fn a_statement_is_complete_at_the_semicolon_after_its_last_end_and_no_sooner() {
    for statement in [
        "BEGIN",
        "begin /* now */ transaction",
        "BEGIN WORK",
        "SELECT a AS begin, declare, CASE WHEN a THEN begin END FROM t ORDER BY end",
        "BEGIN END",
        "begin work := 1; name := 'end;'; end",
        "DECLARE a INT; c CURSOR FOR SELECT 1; BEGIN DECLARE b INT; BEGIN NULL; END; BEGIN; COMMIT; END",
        "BEGIN IF (a) THEN BEGIN x := 1; END; ELSE BEGIN TRANSACTION; END IF; -- END;\nEND",
        "BEGIN FOR i IN 1 TO 2 DO LOOP BREAK; END LOOP a; END FOR; REPEAT NULL; UNTIL (a) END REPEAT; END",
        "BEGIN CASE a WHEN 1 THEN x := CASE WHEN b THEN CASE c WHEN 1 THEN 2 END END; ELSE NULL; END CASE; END",
        "BEGIN CASE WHEN a THEN NULL; END; NULL; END",
        "BEGIN CASE WHEN a THEN BEGIN CASE b WHEN 1 THEN NULL; END; END; WHEN b THEN BEGIN END; END CASE; END",
        "BEGIN SELECT CASE WHEN a THEN begin ELSE 1 END FROM t; EXCEPTION WHEN OTHER THEN BEGIN RAISE; END; END",
        "CREATE OR REPLACE PROCEDURE p() RETURNS INT EXECUTE AS CALLER AS\nDECLARE a INT;\nBEGIN RETURN a;\nEND",
        "CREATE PROCEDURE p() RETURNS INT AS $$ BEGIN RETURN 1; END; $$",
        "CREATE TASK t AS BEGIN CREATE PROCEDURE p() RETURNS INT AS BEGIN NULL; END; CALL p(); END",
        "CREATE TASK t AS INSERT INTO u SELECT a AS begin FROM v",
        "BEGIN RETURN 'the semicolon is missing' END",
    ] {
        let mut splitter = StatementSplitter::new();
        statement.bytes().for_each(|byte| splitter.push([byte]));
        assert!(splitter.next_statement().is_none(), "{statement}");
        splitter.push(";");
        assert_eq!(splitter.next_statement().expect(statement).sql().unwrap(), statement);
    }
}

#[test]
fn no_handler_catches_a_cancellation() -> Result<()> {
    let db = TestDb::new();
    let mut session = Session::new(&db.reopen())?;
    run(&mut session, "CREATE TABLE started (n INT)")?;
    run(
        &mut session,
        "CREATE PROCEDURE spin() RETURNS INT AS BEGIN INSERT INTO started VALUES (1); LOOP END LOOP; END",
    )?;
    let (monitor, started) = (session.monitor(), db.reopen().table("started")?);
    let running =
        std::thread::spawn(move || run(&mut session, "BEGIN CALL spin(); EXCEPTION WHEN OTHER THEN END").map(drop));
    while crate::support::lines(started.snapshot()?.scan()).is_empty() && !running.is_finished() {
        std::thread::yield_now();
    }
    monitor.cancel();
    fails(running.join().unwrap(), ErrorKind::Cancelled, &["what it had committed"]);
    Ok(())
}

#[test]
fn a_procedure_does_not_wait_for_a_session_that_waits_for_its_caller() -> Result<()> {
    let db = TestDb::new();
    let (mut caller, mut other) = (Session::new(&db.reopen())?, Session::new(&db.reopen())?);
    for sql in ["CREATE TABLE a (n INT)", "CREATE TABLE b (n INT)", "BEGIN", "DELETE FROM a"] {
        run(&mut caller, sql)?;
    }
    ["BEGIN", "DELETE FROM b"].into_iter().try_for_each(|sql| run(&mut other, sql))?;
    let waiting = db.clock.spawn_waiter(move || run(&mut other, "DELETE FROM a"));
    let blocked = run(&mut caller, "BEGIN BEGIN TRANSACTION; DELETE FROM b; COMMIT; END");
    fails(blocked, ErrorKind::Locked, &["deadlock", "table B"]);
    run(&mut caller, "COMMIT")?;
    waiting.join().unwrap()
}

#[test]
fn a_block_may_be_long_but_not_deep() -> Result<()> {
    let db = TestDb::new();
    let mut session = Session::new(&db.reopen())?;
    run(&mut session, &format!("BEGIN {} END", "CASE WHEN TRUE THEN NULL; END CASE;\n".repeat(200)))?;
    let deep = format!("{}NULL;{}", "BEGIN ".repeat(1000), " END;".repeat(1000));
    fails(run(&mut session, &deep), ErrorKind::LimitExceeded, &["64 nested blocks"]);
    Ok(())
}
