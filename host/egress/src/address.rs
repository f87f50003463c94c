//! Which addresses are on the public internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use ipnet::IpNet;

/// What kind of network an IP address belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AddressClass {
    /// The public internet.
    Public,
    /// This machine.
    Loopback,
    /// A company's or a home's own network.
    Private,
    /// Link-local, where clouds keep their metadata services, and all that is not meant to be a host.
    Special,
}

/// These ranges are from IANA's registries of special-purpose addresses. The first match counts.
const RANGES: &[(&str, AddressClass)] = &[
    // These are clouds' metadata services, which stand inside wider ranges.
    ("100.100.100.200/32", AddressClass::Special),
    ("168.63.129.16/32", AddressClass::Special),
    ("fd00:ec2::/32", AddressClass::Special),
    ("127.0.0.0/8", AddressClass::Loopback),
    ("10.0.0.0/8", AddressClass::Private),
    ("100.64.0.0/10", AddressClass::Private),
    ("172.16.0.0/12", AddressClass::Private),
    ("192.168.0.0/16", AddressClass::Private),
    // These four are set aside for tests and for documentation, and so are free for gateways that answer in place of
    // public names.
    ("192.0.2.0/24", AddressClass::Private),
    ("198.18.0.0/15", AddressClass::Private),
    ("198.51.100.0/24", AddressClass::Private),
    ("203.0.113.0/24", AddressClass::Private),
    ("0.0.0.0/8", AddressClass::Special),
    ("169.254.0.0/16", AddressClass::Special),
    ("192.0.0.0/24", AddressClass::Special),
    ("192.88.99.0/24", AddressClass::Special),
    ("224.0.0.0/3", AddressClass::Special),
    ("0.0.0.0/0", AddressClass::Public),
    ("::1/128", AddressClass::Loopback),
    ("fc00::/7", AddressClass::Private),
    // This range holds Teredo, which hides an IPv4 address.
    ("2001::/23", AddressClass::Special),
    ("2001:db8::/32", AddressClass::Special),
    ("3fff::/20", AddressClass::Special),
    ("2000::/3", AddressClass::Public),
];

static PARSED_RANGES: LazyLock<Vec<(IpNet, AddressClass)>> =
    LazyLock::new(|| RANGES.iter().map(|&(range, class)| (range.parse().expect("a valid range"), class)).collect());

impl AddressClass {
    /// Classifies `address`. An IPv6 address that stands for an IPv4 address has the class of that IPv4 address.
    pub fn of(address: IpAddr) -> Self {
        let mut address = address.to_canonical();
        if let IpAddr::V6(v6) = address
            && let Some(v4) = embedded_ipv4(v6)
        {
            address = IpAddr::V4(v4);
        }
        for (range, class) in PARSED_RANGES.iter() {
            if range.contains(&address) {
                return *class;
            }
        }
        Self::Special
    }
}

/// The IPv4 address that a NAT64 or 6to4 gateway would turn `address` into.
fn embedded_ipv4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        // NAT64 has the prefix 64:ff9b::/96.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] => Some(ipv4_from_segments(high, low)),
        // 6to4 has the prefix 2002::/16.
        [0x2002, high, low, ..] => Some(ipv4_from_segments(high, low)),
        _ => None,
    }
}

fn ipv4_from_segments(high: u16, low: u16) -> Ipv4Addr {
    Ipv4Addr::from((u32::from(high) << u16::BITS) | u32::from(low))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn addresses_fall_into_their_classes() {
        for (class, addresses) in [
            (AddressClass::Public, "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1 64:ff9b::101:101"),
            (AddressClass::Loopback, "127.0.0.1 127.255.0.9 ::1 ::ffff:127.0.0.1"),
            (AddressClass::Private, "10.0.0.1 172.31.255.255 192.168.1.1 100.64.0.1 203.0.113.1 fd12::1 2002:a00:1::"),
            (
                AddressClass::Special,
                "0.0.0.0 169.254.1.1 224.0.0.1 255.255.255.255 :: ::7f00:1 fe80::1 ff02::1 2001::1 64:ff9b:1::1",
            ),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(AddressClass::of(address.parse().unwrap()), class, "{address}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn an_ipv4_address_keeps_its_class_inside_ipv6(bits: u32) {
            let v4 = Ipv4Addr::from(bits);
            let class = AddressClass::of(v4.into());
            let is_internal = v4.is_private() || v4.is_loopback() || v4.is_link_local() || v4.is_multicast();
            prop_assert!(class != AddressClass::Public || !is_internal);

            let nat64 = Ipv6Addr::from((0x64_ff9b_u128 << 96) | u128::from(bits));
            let six_to_four = Ipv6Addr::from((0x2002_u128 << 112) | (u128::from(bits) << 80));
            for v6 in [v4.to_ipv6_mapped(), nat64, six_to_four] {
                prop_assert_eq!(AddressClass::of(v6.into()), class);
            }
        }
    }
}
