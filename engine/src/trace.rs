//! What guides a search: which way each branch went, and what each comparison compared.

use revm::Inspector;
use revm::bytecode::opcode::{EQ, GT, ISZERO, JUMPI, LT, PUSH1, PUSH4, SGT, SLT, SUB, XOR};
use revm::interpreter::Interpreter;
use revm::interpreter::interpreter_types::{InputsTr, Jumps};
use revm::primitives::{Address, HashMap, U256};

use crate::convert::{HexAddress, Word};

pub type Branches = Vec<(HexAddress, usize, bool, u64)>;
pub type Comparisons = Vec<(HexAddress, usize, &'static str, Word, Word)>;

type Comparison = (Address, usize, &'static str, U256, U256);

/// Watches deployed code. A constructor has no address of its own to tell its positions from its contract's.
#[derive(Default)]
pub struct Tracer {
    /// How often each was taken.
    branches: HashMap<(Address, usize, bool), u64>,
    /// The place of each in the order that they were first made.
    comparisons: HashMap<Comparison, usize>,
}

impl Tracer {
    /// Returns the rows in an order that does not depend on hashing, so that a seeded search repeats.
    pub fn into_rows(self) -> (Branches, Comparisons) {
        let mut branches = Vec::from_iter(self.branches);
        let mut comparisons = Vec::from_iter(self.comparisons);
        branches.sort_unstable();
        comparisons.sort_unstable_by_key(|&(_, place)| place);
        (
            branches.into_iter().map(|((code, pc, taken), count)| (HexAddress(code), pc, taken, count)).collect(),
            comparisons
                .into_iter()
                .map(|((code, pc, operator, left, right), _)| (HexAddress(code), pc, operator, Word(left), Word(right)))
                .collect(),
        )
    }
}

impl<Context> Inspector<Context> for Tracer {
    fn step(&mut self, interpreter: &mut Interpreter, _: &mut Context) {
        let (opcode, pc) = (interpreter.bytecode.opcode(), interpreter.bytecode.pc());
        let operator = match opcode {
            JUMPI => None,
            LT => Some("lt"),
            GT => Some("gt"),
            SLT => Some("slt"),
            SGT => Some("sgt"),
            EQ => Some("eq"),
            SUB | XOR if is_tested(interpreter.bytecode.original_byte_slice(), pc) => Some("eq"),
            _ => return,
        };
        let (Some(&code), &[.., second, top]) =
            (interpreter.input.bytecode_address(), interpreter.stack.data().as_slice())
        else {
            return;
        };
        match operator {
            None => *self.branches.entry((code, pc, !second.is_zero())).or_default() += 1,
            Some(operator) => {
                let place = self.comparisons.len();
                self.comparisons.entry((code, pc, operator, top, second)).or_insert(place);
            }
        }
    }
}

/// Returns whether an instruction's result is at once tested for zero. That is how optimisers write `a != b`.
fn is_tested(code: &[u8], pc: usize) -> bool {
    match code.get(pc + 1) {
        Some(&ISZERO) => true,
        Some(&push @ PUSH1..=PUSH4) => code.get(pc + 3 + usize::from(push - PUSH1)) == Some(&JUMPI),
        _ => false,
    }
}
