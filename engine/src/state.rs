//! Accounts and their storage, in persistent maps: a clone shares everything, and a write copies one path.
//!
//! They are B-trees, which take a quarter of the memory of hash tries here, and are as fast.

use std::sync::Arc;

use imbl::OrdMap;
use revm::DatabaseRef;
use revm::primitives::{Address, B256, U256, keccak256};
use revm::state::{AccountInfo, Bytecode, EvmState};

use crate::origin::{Origin, Unread};

#[derive(Clone, Default)]
struct Account {
    info: AccountInfo,
    storage: OrdMap<U256, U256>,
    /// Whether it was created or destroyed here, so that its origin has none of its storage.
    is_new: bool,
}

/// What transactions have written. All else is as the `origin` has it, or empty where there is none.
#[derive(Clone, Default)]
pub struct State {
    accounts: OrdMap<Address, Account>,
    origin: Option<Arc<Origin>>,
}

impl State {
    pub fn new(origin: Option<Origin>) -> Self {
        Self { origin: origin.map(Arc::new), ..Self::default() }
    }

    pub fn set_info(&mut self, address: Address, info: AccountInfo) {
        self.accounts.entry(address).or_default().info = info;
    }

    pub fn commit(&mut self, changes: EvmState) {
        for (address, changed) in changes {
            let is_written = changed.is_changed() || changed.changed_storage_slots().next().is_some();
            if !(changed.is_touched() && (is_written || changed.is_created())) {
                continue;
            }
            let account = self.accounts.entry(address).or_default();
            if changed.is_created() || changed.is_selfdestructed() {
                *account = Account { is_new: true, ..Account::default() };
            }
            if !changed.is_selfdestructed() {
                for (&slot, value) in changed.changed_storage_slots() {
                    account.storage.insert(slot, value.present_value);
                }
                account.info = changed.info;
            }
        }
    }
}

impl DatabaseRef for State {
    type Error = Unread;

    fn basic_ref(&self, address: Address) -> Result<Option<AccountInfo>, Unread> {
        match (self.accounts.get(&address), &self.origin) {
            (Some(account), _) => Ok(Some(account.info.clone())),
            (None, Some(origin)) => origin.account(address).map(Some),
            (None, None) => Ok(None),
        }
    }

    fn storage_ref(&self, address: Address, slot: U256) -> Result<U256, Unread> {
        let account = self.accounts.get(&address);
        match (account.and_then(|account| account.storage.get(&slot)), &self.origin) {
            (Some(&value), _) => Ok(value),
            (None, Some(origin)) if !account.is_some_and(|account| account.is_new) => origin.storage(address, slot),
            (None, _) => Ok(U256::ZERO),
        }
    }

    /// Returns the origin's hash of a block, or for a block made here a stand-in that all our engines agree on.
    fn block_hash_ref(&self, number: u64) -> Result<B256, Unread> {
        let known = self.origin.as_ref().map(|origin| origin.block_hash(number)).transpose()?;
        Ok(known.flatten().unwrap_or_else(|| keccak256(number.to_string())))
    }

    /// revm asks only for an account that came without its code, and here none does.
    fn code_by_hash_ref(&self, _: B256) -> Result<Bytecode, Unread> {
        Ok(Bytecode::default())
    }
}
