//! Which addresses are on the public internet.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

/// Reserved, private, loopback, link-local and multicast ranges, and ranges that tunnel to IPv4. Clouds serve their
/// credentials from link-local addresses, and Azure also from the one public address here.
const NOT_PUBLIC: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12 \
    192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
    ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2 8000::/1";
/// A gateway turns the last four bytes of an address with this prefix into an IPv4 address.
const NAT64: [u16; 6] = [0x64, 0xff9b, 0, 0, 0, 0];

pub fn is_public(address: IpAddr) -> bool {
    let address = match address.to_canonical() {
        IpAddr::V6(address) if address.segments().starts_with(&NAT64) => {
            Ipv4Addr::from(address.to_bits() as u32).into()
        }
        other => other,
    };
    NOT_PUBLIC.split_whitespace().all(|range| range.parse::<IpNet>().is_ok_and(|range| !range.contains(&address)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_local_address_is_public() {
        let local = "0.0.0.0 127.0.0.1 127.255.0.9 10.1.2.3 172.31.255.255 192.168.0.1 100.100.100.200 169.254.169.254 \
            168.63.129.16 224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::ffff:169.254.169.254 ::10.0.0.1 fe80::1 \
            fd00:ec2::254 ff02::1 64:ff9b::a00:1 2002:7f00:1:: 2001::1";
        let public =
            "1.1.1.1 172.15.0.1 172.32.0.1 100.128.0.1 223.255.255.1 ::ffff:8.8.8.8 2606:4700::1 64:ff9b::808:808";
        for (addresses, expected) in [(local, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
