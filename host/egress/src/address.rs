//! Which addresses are on the public internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use ipnet::IpNet;

/// What kind of place an address is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Realm {
    Public,
    /// This machine.
    Loopback,
    /// A company's or a home's own network.
    Private,
    /// Link-local, where clouds keep their metadata services, and all that is not meant to be a host.
    Special,
}

/// From IANA's registries of special-purpose addresses. The first match counts.
const RANGES: &[(&str, Realm)] = &[
    // Metadata services that stand inside wider ranges.
    ("100.100.100.200/32", Realm::Special),
    ("168.63.129.16/32", Realm::Special),
    ("fd00:ec2::/32", Realm::Special),
    ("127.0.0.0/8", Realm::Loopback),
    ("10.0.0.0/8", Realm::Private),
    ("100.64.0.0/10", Realm::Private),
    ("172.16.0.0/12", Realm::Private),
    ("192.168.0.0/16", Realm::Private),
    // Set aside for tests and for documentation, and so free for gateways that answer in place of public names.
    ("192.0.2.0/24", Realm::Private),
    ("198.18.0.0/15", Realm::Private),
    ("198.51.100.0/24", Realm::Private),
    ("203.0.113.0/24", Realm::Private),
    ("0.0.0.0/8", Realm::Special),
    ("169.254.0.0/16", Realm::Special),
    ("192.0.0.0/24", Realm::Special),
    ("192.88.99.0/24", Realm::Special),
    ("224.0.0.0/3", Realm::Special),
    ("0.0.0.0/0", Realm::Public),
    ("::1/128", Realm::Loopback),
    ("fc00::/7", Realm::Private),
    // This one holds Teredo, which hides an IPv4 address.
    ("2001::/23", Realm::Special),
    ("2001:db8::/32", Realm::Special),
    ("3fff::/20", Realm::Special),
    ("2000::/3", Realm::Public),
];

impl Realm {
    pub fn of(address: IpAddr) -> Self {
        static PARSED: LazyLock<Vec<(IpNet, Realm)>> = LazyLock::new(|| {
            RANGES.iter().map(|&(range, realm)| (range.parse().expect("a valid range"), realm)).collect()
        });
        let address = match address.to_canonical() {
            IpAddr::V6(v6) => translated(v6).map_or(v6.into(), IpAddr::V4),
            v4 => v4,
        };
        PARSED.iter().find(|(range, _)| range.contains(&address)).map_or(Self::Special, |&(_, realm)| realm)
    }
}

/// The IPv4 address that a NAT64 or 6to4 gateway would turn `address` into.
fn translated(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Some((u32::from(high) << 16 | u32::from(low)).into())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn addresses_fall_into_their_realms() {
        for (realm, addresses) in [
            (Realm::Public, "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1 64:ff9b::101:101"),
            (Realm::Loopback, "127.0.0.1 127.255.0.9 ::1 ::ffff:127.0.0.1"),
            (Realm::Private, "10.0.0.1 172.31.255.255 192.168.1.1 100.64.0.1 203.0.113.1 fd12::1 2002:a00:1::"),
            (
                Realm::Special,
                "0.0.0.0 169.254.1.1 224.0.0.1 255.255.255.255 :: ::7f00:1 fe80::1 ff02::1 2001::1 64:ff9b:1::1",
            ),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(Realm::of(address.parse().unwrap()), realm, "{address}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn an_ipv4_address_keeps_its_realm_inside_ipv6(bits: u32) {
            let (v4, wide) = (Ipv4Addr::from(bits), u128::from(bits));
            let realm = Realm::of(v4.into());
            prop_assert!(realm != Realm::Public || !(v4.is_private() || v4.is_loopback() || v4.is_link_local() || v4.is_multicast()));
            for v6 in [v4.to_ipv6_mapped(), (0x64_ff9b << 96 | wide).into(), (0x2002 << 112 | wide << 80).into()] {
                prop_assert_eq!(Realm::of(v6.into()), realm);
            }
        }
    }
}
