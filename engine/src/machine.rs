//! Runs one transaction on revm.

use std::cell::Cell;
use std::mem::swap;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use revm::context::result::{EVMError, ResultAndState};
use revm::context::{CfgEnv, TxEnv};
use revm::database::WrapDatabaseRef;
use revm::handler::{MainnetContext, MainnetEvm};
use revm::primitives::{U256, eip7825::TX_GAS_LIMIT_CAP, hardfork::SpecId};
use revm::{Context, ExecuteEvm, InspectEvm, MainBuilder};

use crate::convert::Block;
use crate::state::State;
use crate::trace::Tracer;

pyo3::create_exception!(trustlayer.chain.local._revm, InvalidTransaction, PyException, "No block could include it.");

type Machine = MainnetEvm<MainnetContext<WrapDatabaseRef<State>>, Tracer>;

thread_local! {
    // A machine is costly to build and cannot move between threads, as a Python object must. So each thread keeps
    // one, and chains lend it their state.
    static IDLE: Cell<Option<(Rules, Box<Machine>)>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq)]
pub struct Rules {
    pub spec: SpecId,
    pub chain_id: u64,
    pub gas_limit: u64,
    /// Lifts EIP-3607, so that a user of a fork can act as a contract wallet.
    pub contracts_may_send: bool,
}

impl Rules {
    /// Returns a transaction with all the gas that it may have, at no price.
    pub fn blank_transaction(self) -> TxEnv {
        let cap = if self.spec.is_enabled_in(SpecId::OSAKA) { TX_GAS_LIMIT_CAP } else { u64::MAX };
        TxEnv { gas_limit: self.gas_limit.min(cap), chain_id: Some(self.chain_id), ..TxEnv::default() }
    }

    fn machine(self) -> Box<Machine> {
        let mut cfg = CfgEnv::new_with_spec(self.spec).with_chain_id(self.chain_id);
        cfg.disable_nonce_check = true; // nothing is signed, so a transaction takes its sender's next nonce
        cfg.disable_eip3607 = self.contracts_may_send;
        let mut context: MainnetContext<_> = Context::new(WrapDatabaseRef(State::default()), self.spec);
        context.cfg = cfg;
        context.block.gas_limit = self.gas_limit;
        Box::new(context.build_mainnet_with_inspector(Tracer::default()))
    }
}

/// Returns how a transaction ends and what it would change. `state` stays as it was.
pub fn transact(
    rules: Rules,
    state: &mut State,
    block: Block,
    tx: TxEnv,
    tracer: Option<&mut Tracer>,
) -> PyResult<ResultAndState> {
    let mut machine = match IDLE.try_with(Cell::take) {
        Ok(Some((built_for, machine))) if built_for == rules => machine,
        _ => rules.machine(),
    };
    machine.ctx.block.number = U256::from(block.number);
    machine.ctx.block.timestamp = U256::from(block.time);

    swap(state, &mut machine.ctx.journaled_state.database.0);
    let outcome = match tracer {
        None => machine.transact(tx), // revm's plain loop, which has no hook to call
        Some(tracer) => {
            swap(tracer, &mut machine.inspector);
            let outcome = machine.inspect_tx(tx);
            swap(tracer, &mut machine.inspector);
            outcome
        }
    };
    swap(state, &mut machine.ctx.journaled_state.database.0);

    if outcome.is_ok() {
        let _ = IDLE.try_with(|idle| idle.set(Some((rules, machine)))); // this fails only while the thread ends
    }
    outcome.map_err(|error| match error {
        EVMError::Database(unread) => unread.into(),
        EVMError::Transaction(invalid) => InvalidTransaction::new_err(invalid.to_string()),
        other => InvalidTransaction::new_err(other.to_string()),
    })
}
