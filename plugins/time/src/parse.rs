//! Times and zones as people and models write them.

use jiff::fmt::rfc2822;
use jiff::fmt::temporal::{DateTimeParser, Pieces, PiecesOffset};
use jiff::tz::{self, TimeZone};
use jiff::{Timestamp, ZonedDateTime, civil};
use toolcrib_sdk::{Error, Result};

/// The zone names that RFC 2822 defines. A parser of that format reads any other name as UTC.
const RFC_2822_ZONES: [&str; 12] = ["UT", "UTC", "GMT", "Z", "EST", "EDT", "CST", "CDT", "MST", "MDT", "PST", "PDT"];

/// Parses an IANA name, or an offset from UTC.
pub fn zone(name: &str) -> Result<TimeZone> {
    let name = name.trim();
    if let Ok(zone) = TimeZone::get(name)
        && !zone.is_unknown()
    {
        return Ok(zone);
    }
    if name.starts_with(['+', '-'])
        && let Ok(zone) = DateTimeParser::new().parse_time_zone(name)
    {
        return Ok(zone);
    }
    Err(Error::invalid_input(format!("there is no time zone `{name}`; {}", suggest_zone(name))))
}

/// Gives the hint for a name that is no zone: the zone of that city, if there is one.
fn suggest_zone(name: &str) -> String {
    let city = name.rsplit('/').next().unwrap_or(name);
    let suffix = format!("/{}", city.replace(' ', "_").to_lowercase());
    match tz::db().available().find(|known| known.as_str().to_lowercase().ends_with(&suffix)) {
        Some(known) => format!("did you mean `{known}`?"),
        None => "use an IANA name such as `Europe/Paris`, or an offset such as `+05:30`".into(),
    }
}

/// The zone in `TZ`, which the host always sets for this plugin.
/// The variable holds a name, a path in `zoneinfo`, or a POSIX rule.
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

/// The current time, without its fraction of a second.
pub fn current_second() -> Result<Timestamp> {
    Ok(Timestamp::from_second(Timestamp::now().as_second())?)
}

/// The moment that `text` names. The result is in the zone `zone_name` if that is given, and else in the zone that
/// `text` has, or in UTC.
pub fn time(text: &str, zone_name: Option<&str>) -> Result<ZonedDateTime> {
    let text = text.trim();
    let given_zone = zone_name.map(zone).transpose()?;
    let time = match parse_absolute(text)? {
        Some(time) => time,
        None => parse_in_zone(text, given_zone.clone().unwrap_or(TimeZone::UTC))?,
    };
    match given_zone {
        Some(zone) => Ok(time.with_time_zone(zone)),
        None => Ok(time),
    }
}

/// Parses a time that needs no zone to say which moment it is. Gives `None` if `text` is not such a time.
fn parse_absolute(text: &str) -> Result<Option<ZonedDateTime>> {
    if text.eq_ignore_ascii_case("now") {
        return Ok(Some(current_second()?.to_zoned_datetime(TimeZone::UTC)));
    }
    if let Some(digits) = text.strip_prefix('@')
        && let Ok(seconds) = digits.parse()
    {
        return Ok(Some(Timestamp::from_second(seconds)?.to_zoned_datetime(TimeZone::UTC)));
    }
    match Pieces::parse(text) {
        Ok(pieces) => parse_iso_8601(text, &pieces),
        Err(_) => parse_rfc_2822(text),
    }
}

/// Parses `text`, whose parts are `pieces`. Gives `None` if it has neither an offset nor a zone in brackets.
fn parse_iso_8601(text: &str, pieces: &Pieces<'_>) -> Result<Option<ZonedDateTime>> {
    if pieces.offset().is_none()
        && let Some(zone) = pieces.to_time_zone()?
    {
        return Ok(Some(resolve_local(text.parse()?, zone)?));
    }
    if pieces.time_zone_annotation().is_some() {
        return Ok(Some(text.parse()?));
    }
    let zone = match pieces.offset() {
        None => return Ok(None),
        Some(PiecesOffset::Numeric(numeric)) => numeric.offset().to_time_zone(),
        Some(_) => TimeZone::UTC,
    };
    let timestamp: Timestamp = text.parse()?;
    Ok(Some(timestamp.to_zoned_datetime(zone)))
}

/// Parses a date as an e-mail or HTTP header has it. Gives `None` if `text` is not in that format.
fn parse_rfc_2822(text: &str) -> Result<Option<ZonedDateTime>> {
    let Ok(time) = rfc2822::parse(text) else { return Ok(None) };
    let before_comment = text.split('(').next().unwrap_or(text);
    let zone = before_comment.split_whitespace().last().unwrap_or_default();
    let is_offset = zone.starts_with(['+', '-']);
    if !is_offset && !RFC_2822_ZONES.contains(&zone.to_ascii_uppercase().as_str()) {
        let message = format!("`{zone}` names no one zone; write its offset in its place, such as `+0200`");
        return Err(Error::invalid_input(message));
    }
    Ok(Some(time))
}

/// Parses a date, a date with a time, or a time of today, as the clocks in `zone` show it.
fn parse_in_zone(text: &str, zone: TimeZone) -> Result<ZonedDateTime> {
    if let Ok(local) = text.parse::<civil::DateTime>() {
        return resolve_local(local, zone);
    }
    for format in ["%H:%M", "%H:%M:%S"] {
        if let Ok(time_of_day) = civil::Time::strptime(format, text) {
            let today = zone.to_datetime(Timestamp::now()).date();
            return resolve_local(today.to_datetime(time_of_day), zone);
        }
    }
    let forms = "`2026-03-01T09:30:00+01:00`, `2026-03-01 09:30`, `2026-03-01`, `09:30`, `@1772353800` or `now`";
    Err(Error::invalid_input(format!("`{text}` is not a valid time; write it like {forms}")))
}

/// Finds the one moment at which the clocks in `zone` show `local`.
fn resolve_local(local: civil::DateTime, zone: TimeZone) -> Result<ZonedDateTime> {
    zone.into_ambiguous_zoned_datetime(local).unambiguous().map_err(|_| {
        Error::invalid_input(format!("a clock change skips or repeats {local} in that zone; add its offset from UTC"))
    })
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
