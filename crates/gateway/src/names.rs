//! The synthetic addresses that stand for names in the jar.

use std::collections::{HashMap, VecDeque};
use std::net::{IpAddr, Ipv4Addr};

use belljar_policy::network::{Host, Name};
use belljar_sys::net::JAR_ADDRESS;

const FIRST: u32 = Ipv4Addr::new(198, 18, 0, 1).to_bits();
const ADDRESSES: u32 = JAR_ADDRESS.to_bits() - FIRST;
/// Far fewer than there are addresses, so a forgotten name's address long stays unused.
const MAX_NAMES: usize = 16_384;

#[derive(Default)]
pub struct Names {
    offsets: HashMap<Name, u32>,
    /// Oldest first, at consecutive offsets from `oldest`.
    names: VecDeque<Name>,
    oldest: u32,
}

impl Names {
    pub fn address(&mut self, name: &Name) -> Ipv4Addr {
        let offset = self.offsets.get(name).copied().unwrap_or_else(|| self.add(name));
        (FIRST + offset).into()
    }

    /// The name that an address stands for, or else the address itself.
    pub fn host(&self, address: IpAddr) -> Host {
        self.name(address).map_or(address.into(), |name| Host::Name(name.clone()))
    }

    fn name(&self, address: IpAddr) -> Option<&Name> {
        let IpAddr::V4(address) = address.to_canonical() else { return None };
        let offset = address.to_bits().checked_sub(FIRST).filter(|offset| *offset < ADDRESSES)?;
        self.names.get(((offset + ADDRESSES - self.oldest) % ADDRESSES) as usize)
    }

    fn add(&mut self, name: &Name) -> u32 {
        if self.names.len() == MAX_NAMES
            && let Some(forgotten) = self.names.pop_front()
        {
            self.offsets.remove(&forgotten);
            self.oldest = (self.oldest + 1) % ADDRESSES;
        }
        let offset = (self.oldest + self.names.len() as u32) % ADDRESSES;
        self.names.push_back(name.clone());
        self.offsets.insert(name.clone(), offset);
        offset
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_leads_back_to_its_name_however_many_are_asked() {
        let mut names = Names::default();
        for number in 0..ADDRESSES + 10 {
            let name: Name = format!("n{number}.test").parse().unwrap();
            let address = names.address(&name);
            assert!((FIRST..JAR_ADDRESS.to_bits()).contains(&address.to_bits()));
            assert_eq!(names.address(&name), address);
            assert_eq!(names.host(address.to_ipv6_mapped().into()), Host::Name(name));
        }
        assert_eq!(names.offsets.len(), MAX_NAMES);
        for unassigned in [Ipv4Addr::from(FIRST + 10), JAR_ADDRESS, [203, 0, 113, 1].into()] {
            assert_eq!(names.host(unassigned.into()), Host::Address(unassigned.into()));
        }
    }
}
