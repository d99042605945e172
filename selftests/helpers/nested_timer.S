/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A Multiboot program that enters an SVM guest over and over with a virtual
 * interrupt pending, as KVM does, while its own one-shot timer fires.  It gives
 * its verdict to QEMU's isa-debug-exit, which exits with twice that, plus one.
 */
#define ALL_TAKEN	1
#define ONE_LOST	2
#define GUEST_FAILED	3
#define EXIT_PORT	0xf4

#define TICKS		30000
#define TICK_NS		50000
#define VECTOR		0x40

#define STACK		0x200000
#define VMCB		0x200000
#define HOST_SAVE	0x201000
#define IDT		0x202000

#define APIC		0xfee00000
#define APIC_EOI	(APIC + 0x0b0)
#define APIC_SPURIOUS	(APIC + 0x0f0)
#define APIC_IRR	(APIC + 0x200 + VECTOR / 32 * 16)
#define APIC_TIMER	(APIC + 0x320)
#define APIC_LINT0	(APIC + 0x350)
#define APIC_COUNT	(APIC + 0x380)
#define APIC_DIVIDE	(APIC + 0x3e0)

#define MSR_EFER	0xc0000080
#define MSR_HOST_SAVE	0xc0010117
#define EFER_SVME	0x1000
#define EXIT_VMMCALL	0x81

	.code32
	.text
	.long	0x1badb002, 0, -0x1badb002

	.globl	_start
_start:
	mov	$STACK, %esp
	lgdt	gdt_pointer
	ljmp	$8, $1f
1:	mov	$tick, %eax
	mov	%ax, IDT + VECTOR * 8
	movl	$0x8e000008, IDT + VECTOR * 8 + 2
	shr	$16, %eax
	mov	%ax, IDT + VECTOR * 8 + 6
	lidt	idt_pointer

	mov	$MSR_EFER, %ecx
	rdmsr
	or	$EFER_SVME, %eax
	wrmsr
	mov	$MSR_HOST_SAVE, %ecx
	mov	$HOST_SAVE, %eax
	wrmsr

	movl	$3, VMCB + 0x010		/* intercept VMRUN and VMMCALL */
	movl	$1, VMCB + 0x058		/* ASID */
	movl	$0x011f0100, VMCB + 0x060	/* V_IRQ, which the guest leaves pending */
	movl	$0x0c9b0008, VMCB + 0x410	/* a flat CS */
	movl	$-1, VMCB + 0x414
	movl	$EFER_SVME, VMCB + 0x4d0
	movl	$0x11, VMCB + 0x558		/* CR0: protected mode */
	movl	$guest, VMCB + 0x578

	/* The PIC is cut off, since any other interrupt would bring a lost one along. */
	movl	$0x10000, APIC_LINT0
	movl	$0x1ff, APIC_SPURIOUS
	movl	$VECTOR, APIC_TIMER
	movl	$0xb, APIC_DIVIDE		/* by one */
	movl	$TICK_NS, APIC_COUNT
	xor	%edi, %edi			/* the ticks taken */

batch:
	mov	$1000, %ecx
1:	mov	$VMCB, %eax
	clgi
	vmrun
	stgi
	mov	$GUEST_FAILED, %al
	cmpl	$EXIT_VMMCALL, VMCB + 0x070
	jne	verdict
	call	take_interrupts
	loop	1b

	mov	$ALL_TAKEN, %al
	cmp	$TICKS, %edi
	jae	verdict

	/* No time limit: a tick is lost if the APIC holds it and the CPU does not take it. */
	testl	$(1 << (VECTOR % 32)), APIC_IRR
	jz	batch
	mov	%edi, %esi
	call	take_interrupts
	cmp	%edi, %esi
	jne	batch
	mov	$ONE_LOST, %al
verdict:
	out	%al, $EXIT_PORT
	hlt

take_interrupts:
	sti
	nop
	cli
	ret

tick:
	inc	%edi
	movl	$0, APIC_EOI
	movl	$TICK_NS, APIC_COUNT
	iret

guest:
	vmmcall

	.balign	8
gdt:
	.quad	0, 0x00cf9b000000ffff
gdt_pointer:
	.word	gdt_pointer - gdt - 1
	.long	gdt
idt_pointer:
	.word	256 * 8 - 1
	.long	IDT
