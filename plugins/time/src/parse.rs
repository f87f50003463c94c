//! Times and zones as people and models write them.

use jiff::fmt::rfc2822;
use jiff::fmt::temporal::{DateTimeParser, Pieces, PiecesOffset};
use jiff::tz::{self, TimeZone};
use jiff::{Timestamp, ZonedDateTime, civil};
use toolcrib_sdk::{Error, Result};

pub fn zone(name: &str) -> Result<TimeZone> {
    let name = name.trim();
    let offset = || name.starts_with(['+', '-']).then(|| DateTimeParser::new().parse_time_zone(name).ok())?;
    TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).or_else(offset).ok_or_else(|| {
        let city = format!("/{}", name.rsplit('/').next().unwrap_or(name).replace(' ', "_").to_lowercase());
        let hint = match tz::db().available().find(|known| known.as_str().to_lowercase().ends_with(&city)) {
            Some(known) => format!("did you mean `{known}`?"),
            None => "use an IANA name such as `Europe/Paris`, or an offset such as `+05:30`".into(),
        };
        Error::invalid_input(format!("there is no time zone `{name}`; {hint}"))
    })
}

/// The zone in `TZ`, which the host always sets for this plugin. It is a name, a path in `zoneinfo`, or a POSIX rule.
pub fn machine_zone() -> Result<TimeZone> {
    let setting = std::env::var("TZ").unwrap_or_default();
    let name = setting.trim_start_matches(':');
    let name = name.rsplit_once("zoneinfo/").map_or(name, |(_, name)| name);
    if name.is_empty() {
        return Ok(TimeZone::UTC);
    }
    TimeZone::get(name).or_else(|_| TimeZone::posix(name)).map_err(|_| {
        Error::invalid_input(format!(
            "the machine's time zone `{setting}` is not known; give `timezone`, or correct TZ"
        ))
    })
}

/// The moment that `text` names, in the zone `in_zone` if there is one, and else in its own or UTC.
pub fn time(text: &str, in_zone: Option<&str>) -> Result<ZonedDateTime> {
    let (text, given) = (text.trim(), in_zone.map(zone).transpose()?);
    let local_zone = given.clone().unwrap_or(TimeZone::UTC);
    let time = match (exact(text)?, local(text, &local_zone)) {
        (Some(time), _) => time,
        (None, Some(local)) => in_zone_of_clock(local, local_zone)?,
        (None, None) => {
            let forms =
                "`2026-03-01T09:30:00+01:00`, `2026-03-01 09:30`, `2026-03-01`, `09:30`, `@1772353800` or `now`";
            return Err(Error::invalid_input(format!("`{text}` is not a valid time; write it like {forms}")));
        }
    };
    Ok(given.map_or_else(|| time.clone(), |zone| time.with_time_zone(zone)))
}

fn in_zone_of_clock(local: civil::DateTime, zone: TimeZone) -> Result<ZonedDateTime> {
    zone.into_ambiguous_zoned_datetime(local).unambiguous().map_err(|_| {
        Error::invalid_input(format!("a clock change skips or repeats {local} in that zone; add its offset from UTC"))
    })
}

/// A time that needs no zone to say which moment it is.
fn exact(text: &str) -> Result<Option<ZonedDateTime>> {
    let in_utc = |time: Timestamp| Some(time.to_zoned_datetime(TimeZone::UTC));
    if text.eq_ignore_ascii_case("now") {
        return Ok(in_utc(Timestamp::from_second(Timestamp::now().as_second())?));
    }
    if let Some(Ok(seconds)) = text.strip_prefix('@').map(str::parse) {
        return Ok(in_utc(Timestamp::from_second(seconds)?));
    }
    let Ok(pieces) = Pieces::parse(text) else { return from_header(text) };
    Ok(match pieces.offset() {
        None if let Some(zone) = pieces.to_time_zone()? => Some(in_zone_of_clock(text.parse()?, zone)?),
        _ if pieces.time_zone_annotation().is_some() => Some(text.parse()?),
        Some(PiecesOffset::Numeric(it)) => {
            Some(text.parse::<Timestamp>()?.to_zoned_datetime(it.offset().to_time_zone()))
        }
        Some(_) => in_utc(text.parse()?),
        None => None,
    })
}

/// A date as an e-mail or HTTP header has it.
fn from_header(text: &str) -> Result<Option<ZonedDateTime>> {
    /// RFC 2822 defines these, and has any other name read as UTC.
    const ZONE_NAMES: [&str; 12] = ["UT", "UTC", "GMT", "Z", "EST", "EDT", "CST", "CDT", "MST", "MDT", "PST", "PDT"];

    let Ok(time) = rfc2822::parse(text) else { return Ok(None) };
    let before_comment = text.split('(').next().unwrap_or(text);
    let zone = before_comment.split_whitespace().last().unwrap_or_default();
    if zone.starts_with(['+', '-']) || ZONE_NAMES.contains(&zone.to_ascii_uppercase().as_str()) {
        return Ok(Some(time));
    }
    Err(Error::invalid_input(format!("`{zone}` names no one zone; write its offset in its place, such as `+0200`")))
}

/// A date, a date with a time, or a time of today in `zone`.
fn local(text: &str, zone: &TimeZone) -> Option<civil::DateTime> {
    let clock = || ["%H:%M", "%H:%M:%S"].iter().find_map(|format| civil::Time::strptime(format, text).ok());
    text.parse().ok().or_else(|| Some(zone.to_datetime(Timestamp::now()).date().to_datetime(clock()?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_names_the_same_moment() {
        for text in [
            "2026-03-01T09:30:00+01:00",
            "2026-03-01T08:30Z",
            "2026-03-01 09:30",
            "2026-03-01T03:30[America/New_York]",
            "Sun, 01 Mar 2026 08:30:00 GMT",
            "@1772353800",
        ] {
            assert_eq!(time(text, Some("europe/paris")).unwrap().timestamp().as_second(), 1772353800, "{text}");
        }
    }

    #[test]
    fn what_is_ambiguous_is_refused() {
        for text in [
            "01/02/2026",
            "2026-10-25 02:30",
            "2026-03-29 02:30",
            "2026-10-25T02:30[Europe/Paris]",
            "2026-02-30",
            "09:30+02:00",
            "Wed, 01 Jul 2026 09:30:00 CEST",
            "",
        ] {
            assert_eq!(time(text, Some("Europe/Paris")).unwrap_err().code(), "validation_input", "{text}");
        }
    }

    #[test]
    fn a_city_suggests_its_zone() {
        assert!(zone("new york").unwrap_err().message().contains("`America/New_York`"));
    }
}
