//! The graphics cards in this machine, whether or not this build can use them.

use std::path::Path;

use itertools::Itertools;

/// The PCI numbers of the makers whose cards compute, and the best back end for each.
const MAKERS: [(&str, Card); 3] = [
    ("0x10de", Card { maker: "NVIDIA", backend: "cuda" }),
    ("0x1002", Card { maker: "AMD", backend: "vulkan" }),
    ("0x8086", Card { maker: "Intel", backend: "vulkan" }),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Card {
    pub maker: &'static str,
    pub backend: &'static str,
}

/// Picks the most promising card. Only Linux is asked, since every build for macOS has Metal.
pub fn best_card() -> Option<Card> {
    // WSL2 hides the card from PCI, but NVIDIA's driver leaves its library here.
    let is_in_wsl = Path::new("/usr/lib/wsl/lib/libcuda.so.1").exists();
    is_in_wsl.then_some(MAKERS[0].1).or_else(|| best_among(Path::new("/sys/bus/pci/devices")))
}

fn best_among(pci_devices: &Path) -> Option<Card> {
    let read = |device: &Path, fact| std::fs::read_to_string(device.join(fact)).unwrap_or_default();
    let devices = pci_devices.read_dir().ok()?.flatten().map(|entry| entry.path());
    let displays = devices.filter(|device| read(device, "class").starts_with("0x03"));
    let vendors = displays.map(|device| read(&device, "vendor")).collect_vec();
    let is_here = |number| vendors.iter().any(|vendor| vendor.trim() == number);
    MAKERS.into_iter().find(|&(number, _)| is_here(number)).map(|(_, card)| card)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn maker_among(devices: &[(&str, &str)]) -> Option<&'static str> {
        let bus = tempfile::tempdir().unwrap();
        for (slot, (class, vendor)) in devices.iter().enumerate() {
            let device = bus.path().join(format!("0000:0{slot}:00.0"));
            std::fs::create_dir(&device).unwrap();
            std::fs::write(device.join("class"), format!("{class}\n")).unwrap();
            std::fs::write(device.join("vendor"), format!("{vendor}\n")).unwrap();
        }
        best_among(bus.path()).map(|card| card.maker)
    }

    #[test]
    fn a_laptops_own_card_wins_and_other_chips_do_not_count() {
        let (intel_bridge, virtual_screen) = (("0x060000", "0x8086"), ("0x030000", "0x1234"));
        assert_eq!(maker_among(&[intel_bridge, virtual_screen]), None);
        assert_eq!(maker_among(&[("0x030000", "0x8086"), ("0x030200", "0x10de")]), Some("NVIDIA"));
    }
}
