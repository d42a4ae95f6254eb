//! Tells public IP addresses from private ones, and from those of cloud metadata services.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The IPv4 blocks that are not public, each with its prefix length: IANA's special-purpose blocks, multicast and the
/// reserved range.
const SPECIAL_V4: [([u8; 4], u32); 16] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    // IANA does not list this address, but Azure serves each machine's own settings there.
    ([168, 63, 129, 16], 32),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 4),
    ([240, 0, 0, 0], 4),
];

/// The metadata services of Alibaba, Azure and Oracle that are not link-local.
const METADATA_V4: [[u8; 4]; 3] = [[100, 100, 100, 200], [168, 63, 129, 16], [192, 0, 0, 192]];
/// The first 32 bits of the IPv6 metadata addresses of Amazon, Google and Oracle.
const METADATA_V6: [[u16; 2]; 3] = [[0xfd00, 0xec2], [0xfd20, 0xce], [0xfd00, 0xc1]];

/// Whether `address` belongs to the public internet, and not to this machine, its network or a cloud's services.
pub(super) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

/// Whether `address` is link-local, or another at which a cloud hands out the machine's settings and credentials.
pub(super) fn is_link_local_or_metadata(address: IpAddr) -> bool {
    let is_v4 = |address: Ipv4Addr| address.is_link_local() || METADATA_V4.contains(&address.octets());
    match address.to_canonical() {
        IpAddr::V4(address) => is_v4(address),
        IpAddr::V6(address) => {
            let [first, second, ..] = address.segments();
            address.is_unicast_link_local()
                || METADATA_V6.contains(&[first, second])
                || embedded_v4(address).is_some_and(is_v4)
        }
    }
}

/// The IPv4 address that a NAT64 or 6to4 address leads to.
fn embedded_v4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Some(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
        }
        _ => None,
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    !SPECIAL_V4.iter().any(|&(block, bits)| (address.to_bits() ^ u32::from_be_bytes(block)) >> (32 - bits) == 0)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    if let Some(carried) = embedded_v4(address) {
        return is_public_v4(carried);
    }
    match address.segments() {
        // These blocks are for protocols such as Teredo, and for documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn special_addresses_are_private_in_every_wrapping() {
        let special = "0.0.0.0 10.1.2.3 100.64.0.0 100.127.255.255 127.9.9.9 169.254.1.1 172.16.0.0 172.31.255.255 \
            192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 64:ff9b::10.0.0.1 \
            168.63.129.16 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1 fc00::1 fd12::1 fe80::1 fec0::1 ff02::1";
        for address in special.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn metadata_addresses_are_told_from_other_private_ones() {
        let metadata = "169.254.169.254 169.254.170.2 100.100.100.200 168.63.129.16 192.0.0.192 fe80::1 fd00:ec2::254 \
            fd20:ce::254 fd00:c1::a9fe:a9fe ::ffff:169.254.0.1 64:ff9b::169.254.0.1 2002:a9fe:1::";
        for address in metadata.split_whitespace() {
            assert!(is_link_local_or_metadata(address.parse().unwrap()), "{address}");
        }
        for address in "127.0.0.1 10.0.0.1 100.100.100.100 169.253.0.1 ::1 fd00::1 2600::1".split_whitespace() {
            assert!(!is_link_local_or_metadata(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn the_neighbours_of_special_blocks_are_public() {
        let public = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 \
            ::ffff:11.0.0.0 64:ff9b::11.0.0.0 2002:b00:1:: 2001:200::1 2600::1";
        for address in public.split_whitespace() {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}
