//! Queries: the present, the past, changes and streams.

use super::rows::{bind, difference, lines};
use super::*;

impl Reference {
    pub(super) fn query(&self, query: &Query) -> Verdict<Answer<RowId>> {
        match *query {
            Query::Rows { session, of, at, ref filter } => {
                let transaction = session.map(|session| self.sessions[session].as_ref().ok_or(Stop::Skipped));
                skip_unless(session.is_none() || at == Point::Now)?;
                let log = self.log_of(of)?;
                let columns = self.columns(log, self.moment);
                let keeps = bind(columns, filter)?;
                let rows = self.rows_at(transaction.transpose()?, log, at)?;
                Ok(self.answer(log, lines(columns, Role::Row, rows.iter().filter(|(_, row)| keeps(row)))))
            }
            Query::Changes { of, from, to, append_only } => {
                let log = self.log_of(of)?;
                let ((from_log, from), (to_log, to)) = (self.locate(log, from)?, self.locate(log, to)?);
                if from_log == log && to_log == log {
                    // Two points with no change between them may be in either order as the engine counts versions.
                    skip_unless(to == self.moment || self.logs[log].was_replaced(from, to))?;
                    return Ok(self.changes(log, from, to, append_only));
                }
                skip_unless(!append_only)?;
                let (old, new) = (&self.logs[from_log].at(from).rows, &self.logs[to_log].at(to).rows);
                Ok(self.answer(log, difference(self.columns(log, self.moment), old, new)))
            }
            Query::Stream(name) => self.read_stream(self.streams.get(name).ok_or(Stop::Skipped)?, self.moment),
        }
    }

    /// Old rows too are read with today's columns.
    fn answer(&self, log: usize, mut lines: Vec<Line<RowId>>) -> Answer<RowId> {
        lines.sort();
        let describe = |column: &Column| match column.of_type {
            Type::Text(_) => (column.name.into(), Type::Text(MAX_RANK)),
            of_type => (column.name.into(), of_type),
        };
        Answer::Rows { columns: self.columns(log, self.moment).values().map(describe).collect(), lines }
    }

    fn changes(&self, log: usize, from: Moment, to: Moment, append_only: bool) -> Answer<RowId> {
        let (columns, history) = (self.columns(log, self.moment), &self.logs[log]);
        if !append_only {
            return self.answer(log, difference(columns, &history.at(from).rows, &history.at(to).rows));
        }
        let between = history.versions.iter().filter(|version| from < version.moment && version.moment <= to);
        let inserted = between.flat_map(|version| &version.inserted).map(|(id, row)| (id, row));
        self.answer(log, lines(columns, Role::Inserted, inserted))
    }

    pub(super) fn read_stream(&self, stream: &Stream, until: Moment) -> Verdict<Answer<RowId>> {
        let (log, offset) = (stream.log, stream.offset);
        let mut expired =
            self.logs[log].versions.iter().filter(|it| offset < it.moment && it.moment <= self.kept_from(stream));
        if stream.append_only && !stream.initial_rows && self.is_live(log) && expired.all(|it| it.inserted.is_empty()) {
            // Nothing that it would report has expired.
            self.need_grace(stream.has_been_stale)?;
        } else {
            self.offset(stream)?;
        }
        if stream.initial_rows {
            let rows = &self.logs[log].at(offset).rows;
            return Ok(self.answer(log, lines(self.columns(log, self.moment), Role::Inserted, rows)));
        }
        Ok(self.changes(log, offset, until.max(offset), stream.append_only))
    }

    fn kept_from(&self, stream: &Stream) -> Moment {
        let table = self.table_of(stream.log);
        self.days_ago(table.retention.max(table.extension))
    }

    pub(super) fn is_stale(&self, stream: &Stream) -> bool {
        self.logs[stream.log].was_replaced(stream.offset, self.kept_from(stream))
    }

    fn offset(&self, stream: &Stream) -> Verdict<Moment> {
        require(self.is_live(stream.log) && !self.is_stale(stream), Refusal::Unavailable)?;
        self.need_grace(stream.has_been_stale).map(|()| stream.offset)
    }

    pub(super) fn need_grace(&self, is_needed: bool) -> Verdict<()> {
        require(!is_needed || self.grace == Grace::Given, Refusal::Unavailable)
    }

    /// The present of any log includes the transaction's own writes.
    pub(super) fn rows_at(&self, transaction: Option<&Transaction>, log: usize, at: Point) -> Verdict<Rows> {
        let (log, moment) = self.locate(log, at)?;
        let mut rows = self.logs[log].at(moment).rows.clone();
        if let (Some(transaction), Point::Now | Point::Branch(_)) = (transaction, at) {
            transaction.edits_of(log).for_each(|edit| edit.apply(&mut rows));
        }
        Ok(rows)
    }

    /// The log and moment that a point means, seen from `log`.
    pub(super) fn locate(&self, log: usize, at: Point) -> Verdict<(usize, Moment)> {
        let (table, history) = (self.table_of(log), &self.logs[log]);
        let moment = match at {
            Point::Now => return Ok((log, self.moment)),
            Point::Tag(name) => return Ok((self.find(table.name, Some((name, true)))?, self.moment)),
            Point::Branch(name) => return Ok((self.find(table.name, Some((name, false)))?, self.moment)),
            Point::Stream(name) => {
                let stream = self.streams.get(name).filter(|stream| stream.log == log).ok_or(Stop::Skipped)?;
                return Ok((log, self.offset(stream)?));
            }
            Point::Version(moment) => skip_unless(self.times.contains_key(&moment)).map(|()| moment)?,
            Point::Time(moment) => skip_unless(self.time_of(moment).is_some()).map(|()| moment)?,
            Point::Statement(moment) => skip_unless(self.statements.contains(&moment)).map(|()| moment)?,
            Point::BeforeStatement(moment) => skip_unless(self.statements.contains(&moment)).map(|()| moment - 1)?,
        };
        require(history.versions[0].moment <= moment, Refusal::Unavailable)?;
        // A version's retention starts when it is replaced.
        require(!history.was_replaced(moment, table.expired), Refusal::Unavailable)?;
        self.need_grace(moment <= table.expired && !matches!(at, Point::Version(_)))?;
        Ok((log, moment))
    }

    /// The second in which a step ran, if it has ended and no other step shares it.
    pub(super) fn time_of(&self, moment: Moment) -> Option<i64> {
        let (time, next) = (self.times.get(&moment)?, self.times.range(moment + 1..).next()?.1);
        (time < next).then_some(*time)
    }
}
