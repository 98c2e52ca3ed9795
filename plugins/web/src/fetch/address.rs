//! Which addresses and names belong to the public internet. Nothing here touches the network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const RESERVED_V4: &[([u8; 4], u32)] = &[
    ([0, 0, 0, 0], 8),        // this host
    ([10, 0, 0, 0], 8),       // private
    ([100, 64, 0, 0], 10),    // carrier-grade NAT
    ([127, 0, 0, 0], 8),      // loopback
    ([168, 63, 129, 16], 32), // Azure's platform services
    ([169, 254, 0, 0], 16),   // link-local, with most clouds' metadata
    ([172, 16, 0, 0], 12),    // private
    ([192, 0, 0, 0], 24),     // protocol assignments
    ([192, 0, 2, 0], 24),     // documentation
    ([192, 88, 99, 0], 24),   // 6to4 relays
    ([192, 168, 0, 0], 16),   // private
    ([198, 18, 0, 0], 15),    // benchmarks
    ([198, 51, 100, 0], 24),  // documentation
    ([203, 0, 113, 0], 24),   // documentation
    ([224, 0, 0, 0], 3),      // multicast, reserved and broadcast
];

const LOCAL_DOMAINS: &[&str] = &["localhost", "localdomain", "local", "internal", "lan", "arpa"];

pub(super) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let holds = |&(start, bits): &([u8; 4], u32)| {
        (address.to_bits() ^ u32::from_be_bytes(start)).leading_zeros() >= bits
    };
    !RESERVED_V4.iter().any(holds)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let carried =
        |high: u16, low: u16| is_public_v4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        // NAT64, 6to4 and ISATAP lead to the IPv4 address that they carry.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => carried(high, low),
        [.., 0 | 0x200, 0x5efe, high, low] if !carried(high, low) => false,
        // Protocol assignments, Teredo among them, and documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// Whether a name is private by its form alone, for when only a proxy will look it up.
pub(super) fn is_local_name(name: &str) -> bool {
    name.trim_end_matches('.').rsplit_once('.').is_none_or(|(_, top)| LOCAL_DOMAINS.contains(&top))
}

#[cfg(test)]
mod tests {
    use url::{Host, Url};

    use super::*;

    fn verdict(host: &str) -> bool {
        match Url::parse(&format!("http://{host}/")).unwrap().host().unwrap() {
            Host::Ipv4(address) => is_public(address.into()),
            Host::Ipv6(address) => is_public(address.into()),
            Host::Domain(name) => !is_local_name(name),
        }
    }

    #[test]
    fn private_addresses_are_known_in_every_spelling() {
        let hosts = "0 0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 169.254.169.254
            168.63.129.16 172.16.0.0 172.31.255.255 192.0.0.192 192.168.1.1 198.19.0.1 224.0.0.1
            255.255.255.255 2130706433 0x7f000001 0177.0.0.1 127.1 0xa9.254.43518 127.0.0.1.
            １２７。０。０。１ %31%30.0.0.1 [::] [::1] [::127.0.0.1] [::ffff:10.0.0.1] [::ffff:a9fe:a9fe]
            [::ffff:0:7f00:1] [64:ff9b::7f00:1] [64:ff9b:1::808:808] [2002:c0a8:101::] [2001::1]
            [2001:db8::1] [2600::5efe:10.0.0.1] [fc00::1] [fd00:ec2::254] [fe80::1] [fec0::1]
            [ff02::1] [100::1] [3fff::1] localhost LOCALHOST. a.localhost wiki printer.local
            metadata.google.internal";
        for host in hosts.split_whitespace() {
            assert!(!verdict(host), "{host}");
        }
    }

    #[test]
    fn their_neighbours_are_public() {
        let hosts = "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255
            172.32.0.0 198.20.0.0 223.255.255.255 [::ffff:8.8.8.8] [64:ff9b::808:808]
            [2002:808:808::] [2001:200::1] [2606:4700::1111] example.org local.example.org.";
        for host in hosts.split_whitespace() {
            assert!(verdict(host), "{host}");
        }
    }
}
