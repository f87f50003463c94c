//! The built-in plugin `time`. It needs no grants, and carries its own time zone database.

mod parse;

use jiff::fmt::friendly::{Designator, Spacing, SpanPrinter};
use jiff::{Span, Unit, ZonedDateTime};
use toolcrib_sdk::{Error, Result, data, plugin, tool};

plugin! { name: "time", tools: [now, convert, add, difference] }

#[data]
struct Moment {
    /// In RFC 3339, with the offset from UTC.
    datetime: String,
    timezone: String,
    weekday: String,
    /// Whether daylight saving time is in force.
    dst: bool,
    /// Seconds since 1970-01-01T00:00:00Z.
    unix: i64,
}

impl From<ZonedDateTime> for Moment {
    fn from(time: ZonedDateTime) -> Self {
        let zone = time.time_zone();
        let timezone = match zone.iana_name() {
            Some(name) => name.to_owned(),
            None => time.strftime("%:z").to_string(),
        };
        Self {
            datetime: time.timestamp().display_with_offset(time.offset()).to_string(),
            timezone,
            weekday: time.strftime("%A").to_string(),
            dst: zone.to_offset_info(time.timestamp()).dst().is_dst(),
            unix: time.timestamp().as_second(),
        }
    }
}

/// Gives the current date and time in a time zone.
#[tool(read_only, open_world = false, tags("clock", "today", "day"))]
#[example(title = "The time in Tokyo", args = {"timezone": "Asia/Tokyo"}, hint = "datetime, timezone, weekday, dst and unix")]
fn now(
    /// An IANA name such as `Europe/Paris`, or an offset such as `+05:30`; by default the machine's zone.
    timezone: Option<String>,
) -> Result<Moment> {
    let zone = match timezone {
        Some(name) => parse::zone(&name)?,
        None => parse::machine_zone()?,
    };
    Ok(parse::current_second()?.to_zoned_datetime(zone).into())
}

/// Converts a date and time from one time zone to another.
///
/// # Notes
///
/// Every tool here reads a time as `2026-03-01T09:30:00+01:00`, `2026-03-01 09:30`, `2026-03-01`,
/// `09:30` (today), a date from an e-mail or HTTP header, Unix seconds as `@1772353800`, or `now`.
/// A local time that a clock change skips or repeats is an error; give its offset.
#[tool(read_only, open_world = false, tags("timezone"))]
#[example(
    title = "A New York meeting, in Berlin",
    args = {"time": "2026-07-01 09:00", "from": "America/New_York", "to": "Europe/Berlin"},
    result = {
        "datetime": "2026-07-01T15:00:00+02:00", "timezone": "Europe/Berlin", "weekday": "Wednesday",
        "dst": true, "unix": 1782910800
    }
)]
fn convert(
    /// The time, such as `2026-03-01T09:30:00Z`, `2026-03-01 09:30` or `09:30`.
    time: &str,
    /// The zone to convert to: an IANA name or an offset.
    to: &str,
    /// The zone of `time`, if that has no offset of its own; by default UTC.
    from: Option<String>,
) -> Result<Moment> {
    let time = parse::time(time, from.as_deref())?;
    let target_zone = parse::zone(to)?;
    Ok(time.with_time_zone(target_zone).into())
}

/// Adds a duration to a date and time, or subtracts one, minding month lengths and daylight saving.
#[tool(read_only, open_world = false, tags("date", "calendar"))]
#[example(
    title = "A month after the 31st",
    args = {"time": "2026-01-31", "duration": "1 month"},
    result = {
        "datetime": "2026-02-28T00:00:00+00:00", "timezone": "UTC", "weekday": "Saturday",
        "dst": false, "unix": 1772236800
    }
)]
fn add(
    /// The time to start from, such as `2026-03-01 09:30` or `now`.
    time: &str,
    /// Such as `2 days 3 hours`, `-90m`, `1 year ago` or `P1M2D`.
    duration: &str,
    /// The zone whose calendar counts; by default that of `time`, or UTC.
    timezone: Option<String>,
) -> Result<Moment> {
    let span: Span = duration.trim().parse().map_err(|cause| {
        Error::invalid_input(format!("`duration` should be like `2 days 3 hours`, `-90m` or `P1M2D`: {cause}"))
    })?;
    let start = parse::time(time, timezone.as_deref())?;
    Ok(start.checked_add(span)?.into())
}

#[data]
struct Difference {
    /// In calendar units, in words.
    text: String,
    /// In calendar units, in ISO 8601.
    iso8601: String,
    /// The whole difference in seconds; negative if `end` comes first.
    seconds: f64,
    /// The whole difference in calendar days.
    days: f64,
}

/// Gives the difference between two dates or times: how long it is from one until the other.
#[tool(read_only, open_world = false, tags("date", "duration", "elapsed"))]
#[example(
    title = "Until Christmas",
    args = {"start": "2026-10-24", "end": "2026-12-25"},
    result = {"text": "2 months, 1 day", "iso8601": "P2M1D", "seconds": 5356800.0, "days": 62.0}
)]
fn difference(
    /// The earlier time, such as `2026-03-01 09:30` or `now`.
    start: &str,
    /// The later time.
    end: &str,
    /// The zone whose calendar counts, and of a time with no offset; by default UTC.
    timezone: Option<String>,
) -> Result<Difference> {
    let start = parse::time(start, timezone.as_deref())?;
    let end = parse::time(end, timezone.as_deref())?.with_time_zone(start.time_zone().clone());
    let span = start.until((Unit::Year, &end))?;
    let printer = SpanPrinter::new()
        .designator(Designator::Verbose)
        .spacing(Spacing::BetweenUnitsAndDesignators)
        .comma_after_designator(true);
    Ok(Difference {
        text: printer.span_to_string(&span),
        iso8601: span.to_string(),
        seconds: start.duration_until(&end).as_secs_f64(),
        days: span.total((Unit::Day, &start))?,
    })
}

#[cfg(test)]
mod tests {
    use toolcrib_sdk::testing::check_examples;

    use super::*;

    #[test]
    fn the_examples_are_true() {
        check_examples::<now>();
        check_examples::<convert>();
        check_examples::<add>();
        check_examples::<difference>();
    }

    #[test]
    fn a_day_follows_the_calendar_across_a_clock_change() {
        let berlin = || Some("Europe/Berlin".into());
        assert_eq!(add("2026-03-28 12:00", "1 day", berlin()).unwrap().datetime, "2026-03-29T12:00:00+02:00");
        assert_eq!(add("2026-03-28 12:00", "24h", berlin()).unwrap().datetime, "2026-03-29T13:00:00+02:00");
        let day = difference("2026-03-28 12:00", "2026-03-29 12:00", berlin()).unwrap();
        assert_eq!((day.days, day.seconds), (1.0, 23.0 * 3600.0));
    }
}
