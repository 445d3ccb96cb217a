"""The runs of three letters that are usual in English and in code.

They are those in at least three words of SCOWL's small American word list, or in the words of
Python's standard library at least twenty times, counting a word once for each file.
"""

# Each entry is a pair of letters, and then the letters that may follow it. "_" is a word's edge.
_TRIGRAMS = """
_a_abcdefghilmnopqrstuvwxyz _b_abcdegiloprsuyz _c_abcdefghilmnoprstuwy _d_abcdefilorstuwy
_e_abcdefgijklmnopqrstuvxy _f_acdefilmnoprstu _g_acehilmnortuyz _h_adeiotuy _i_acdefglmnoprstv
_j_aeiou _k_aeilnorw _l_acdeilnorstuxy _m_aeikmorstuy _n_abcdefilopstuwy _o_abcdfghiklmnoprstuvwx
_p_adeghikloprstuwy _q_u _r_abcdefhimopstu _s_acdehiklmnopqrstuwy _t_abcdehiklmorstuwxyz
_u_gilmnprstu _v_aeiosu _w_abehimorsw _x_abcdefimosvx _y_aeiosv _z_aeio aar ab_abcdehilnorsuy
ac_acehikloqrstuy ad_abcdefghijlmnoprsuvwxy ae_dmors af_aefilost ag_aegilmnoprsu ah_aeos
aicdglmnrstv ajeo ak_aefilnprsy al_abcdefgiklmnoprstuvwy am_abeilmnoprsuy an_acdeghijklnoqstuvxyz
aorw ap_aefhiloprstuy aqu ar_abcdefghiklmnoprstvwy as_acehiklmnopqstuy at_acefhilmnorstuy
aubcdfglmnrstvx avaeiovy aw_abdefiklns ax_aeilsy ay_abdefhilmostw azaeiyz ba_bcdfgiklmnprstuwy
bbaeilory bc_dlo bd_aiou be_acdefghilmnqrstwyz bfo bg_ bho bi_abcdegklnoprstv bj_eu blaeiouy bm_eio
bnao bo_abdegilmnorstuvwxy bpaor br_aeiouy bs_ceiloptu btaelruy bubcdfgiklmnorstyz bve by_eipst
ca_bcdfgjklmnprstuvwy cb_ cc_aeiloru cd_eo ce_abdefilmnprstw cge ch_abdefhilmnoprstuwy
ci_abdefgilmnoprstvz ck_abefghijklmnopstuwy cl_aeiosuxy cmdep cnai co_abcdefghiklmnoprstuvwyz cp_
cqu cr_aeiouy cs_it ct_aefilmnorsuxy cuabcdefilmnoprstu cv_ cwd cy_cglnt da_bcdefgilmnprstuwyz
db_ailmouy dcahou dd_aeilorsy de_abcdefghijlmnopqrstvwxz df_aiou dgeimy dheo diabcdefgklmnoprstuvz
djou dke dl_aeiloy dmaeio dn_ae do_cdegilmnoprstuwxz dpaor dr_aeiouy ds_chilmoptw dtahu
duabcdeglmnoprst dvaeio dwaeio dx_ dy_ein ea_bcdfgklmnprstuvwz eb_abeilortuy ec_acdehiklorstuvy
ed_abdegilnorstuy ee_abcdfhiklmnprstvwz ef_aefilorstuy eg_aegilmnorsu ehaeioy eidfgklmnprstvz ejaeou
ek_eils el_abcdefilmoprstuvy em_abeilmnopsuy en_acdefghijlmnoqrstuvyz eo_bcdfglmnprstuvw
ep_aehiloprstu eq_qu er_abcdefghijklmnoprstuvwy es_acdehikmnopqstuwy et_abcdefhilmnoprstuvwy
eudelmnprstv ev_aeiou ew_abdehilnorsty ex_acehioptu ey_abcehimnosw ezeiovz fabcdgiklmnrstuvwz fbo
fc_ fd_s fe_acdegilmnrstuvwz ff_aefilorsuy fg_ fiabcdefglnrstvxz flaeiouy fmt fn_ fo_acdegilmnorsuwx
fp_ fr_aeiouy fs_ehipt ft_ehilswy fudeglmnrstz fy_i ga_bcdgilmnprstuvwyz gbi gco gdo
ge_abdehilmnorstwxy ggaeilory gh_abehijlnost gi_abcdefglmnorstvz glaeiouy gm_ae gn_aeimopsu
go_abdegilnorstuvw gpal graeiou gs_aht gt_h guaefilmnorstyz gv_ gwaio gy_bmnr gzai
ha_bcdefgiklmnprstuvwyz hbaor hca hdor he_acdefilmnoprstwxy hfou hhio hi_abcdefgjklmnoprstvz hja
hleioy hm_aeios hnaeio ho_abcdegiklmnoprstuvw hpai hr_aeiou hs_et ht_cefhijlmnrstwy hubcdefglmnrst
hwaeo hy_adempstx ia_bcdglmnoprst ib_abeilorsu ic_acehiklmnorstuy id_adegilnostuwxy ie_cdfgklnrstuvw
if_efilostuy ig_aeghimnorsuz ihio ii_in ija ik_ehi il_abcdefghiklmnorstuvy im_abeilmopsu
in_abcdefghijklmnopqstuvwxy io_cdglmnrstu ip_aehilmoprstuw iqu ir_acdegiklmnoprstuvy
is_abcdefghijklmnopqrstuy it_acefhijlmnoprstuwyz iums iv_aeimou ix_aeit iz_aeioz jabcdgimnruwyz
jeacelorstw jibglnt jobcgiklrstuy jubdgilmnrstvx ka_bdglnrstxy kbeou kda ke_deflnoprstuwy kfaiu kg_r
kh_aes ki_cdelmnprst kja kken klaeioy kmae knaeiou konpsuw kpaio kraeu ks_achilmt ktor kulnp kw_ado
ky_lrs la_bcdegikmnprstuvwxyz lbaeio lcahoru ld_cefilnors le_abcdefgilmnoprstuvwxy lf_aeiorsu
lgaeior lhao li_abcdefghklmnopqrstvz lk_aeisy ll_abcdefimnopstuy lm_aeios lnaeu
lo_abcdefgilmnopqrstuvwy lp_aefhiorst lreioy ls_aeiot lt_aehiorsuyz luabcdefgiklmnprstx lvaei lwa
lxiv ly_egimnprstz ma_bcdeghijklmnprstuxyz mb_adefilorsu mcai md_r me_abcdeglmnorstwz mfo
mi_acdefgklmnrstuxz ml_eiy mm_aeiouy mn_aeis mo_abcdegiklmnoprstuvw mp_aefhilorstuy mrao ms_egiotv
mt_i mucdfglmnrstz mve my_st na_bcdegiklmnprstuvw nbaeiloruy nc_aehilorstuy nd_abcefhiklmnoprstuwy
ne_abcdefgilmnopqrstuvwxy nf_aeiloru ng_abdefhilnorstuwy nhaeiou ni_abcdefghlmnopqstuvxz njeou
nk_aefilnrsy nl_aeiouy nmaei nn_aeiouy no_bcdegilmnoprstuvwxy npailoru nqu nraeiou ns_acefghilmoptuw
nt_aefhilmorsuwy nu_abcdefgilmnoprstxz nv_aeiou nwaeior nx_ei ny_ilmotw nzaeiy oa_cdfgklmnprstx
ob_abeijlnorstuy oc_acehiklorstu od_acdegilnoprstuwy oe_bdilnrstx of_aefiorstu og_aeghilmnorsuy
oheio oicdlnrst ojeo ok_aeikmsuy ol_acdefhiklopstuvy om_abefimnoprsuy on_acdefghijklmnopqrstuvwyz
oo_defgiklmnprstvz op_acefhilmoprstuy oqu or_abcdefgiklmnoprstuwy os_acehimopqstuy
ot_abceghilnoprstuwy ou_bcdefglnprst ov_aeio ow_abcdefhilmnpstwy ox_eiy oy_acefimos ozeil
pa_bcdegilmnpqrstuvwy pbeo pc_o pdai pe_abcdefglnoprstwz pf_iru pger ph_aeilorsty
pi_acdefgklmnopqrstvx pkegi pl_aeiouy pm_e pneo po_acdegiklmnoprstuvw pp_aeilory pr_aeiouy
ps_acehituy pt_aehilosuy pu_bcdfgklmnprstz pv_ pwadir py_cdirst quaeio ra_bcdefghiklmnprstuvwyz
rb_aeilorsu rc_aehiloruy rd_aeilorsuwy re_abcdefghijklmnopqrstuvwy rf_abceilosu rg_aeiloprsuvy
rhaeiouy ri_abcdefgklmnopstuvz rjeu rk_abeilmsy rl_adeilosuy rm_aceilopsu rn_aefimosty
ro_abcdefghijklmnoprstuvwxyz rp_acehilorstu rqu rr_aehinosuy rs_acehiloptuw rt_abcefghilmnorsuwy
ruabcdefgilmnpst rvaeio rwaehior ry_beilnopstv sa_bcdfgiklmnprstuvwy sbaeou sc_aehiloruy sdaeir
se_abcdefghilmnopqrstuvwxy sfaeiouy sg_ru sh_abceilmnoruwy siabcdefglmnoprstuvxz sjou sk_aeisuy
sl_aeiouy sm_aeiosu sn_aeiou so_abcdfgijlmnoprsuvw sp_aehilorsuy squ sr_ceou ss_abcefhilmnopruwy
st_abcdefhilmnoprsuwy suabcdefgilmnprs svc swaeio sx_ sy_cilmnprs ta_bcdfgiklmnprstuvwxy tb_aeioru
tc_ahloruw td_eilo te_abcdefgilmnoprstuvwx tf_aioru tgaoru th_abdefhilmnoprstuwy
ti_abcdefglmnopqrstvz tja tk_i tl_aeioy tmaelopt tnaeiou to_abcdefgiklmnoprstuwxy tp_aiorsu
tr_aeiosuy ts_cehimotw tt_aeikloprsy tuabcdefgilmnoprstx tva twaehio tx_t ty_ilmpr tz_e
uabcdgiklnrstvw ub_abcdeijlmnoprstuv ucacehiklortu ud_adegilosy ue_abdefilnprstu uf_aflst
ug_aeghilmnsu uiabcdeflnprstvz uke ul_abcdefgiklmnopstuvy um_abcdefimnopsuv
un_abcdefghijklmnopqrstuvw uorstuy up_abdeghiloprstuwy ur_abcdefgiklmnoprstuvy us_abcehiklnopqrstuy
ut_abcdefghilmnoprstuwy uum uve ux_eitu uye uzez va_bcdgilmnprstu ve_acdeghilmnrstxy
vi_abcdegilnorstv vmo vociklmortuwy vuel vvi vy_i wabdfgiklmnprstvwxy wb_aeo wcao wd_eilorsy
we_abdeilnrstv wfau whaeioy wicdefgklmnprstvz wk_eisw wl_eisy wmae wn_eghisy wo_bklmnoruvw wpl
wraeioy ws_ceip wtho ww_ow wy_ xacglmst xc_aehiloru xe_cdmrs xff xhaiou xi_abcdeilmnostvx xle xml
xonr xp_aeilor xsi xt_aeilorsuv xuadlr xv_i xx_ivx xy_ yabcgklnprw ybaeor yc_hlo ydar ye_abdlnrstw
yfiu ygow yho yiens ylaeilouy ym_abelmnops ynacdeiot yodgknruw ypaehinot yraeiou ys_ceimt ytehir yvi
ywaho yxi yz_e za_gnrst ze_adlnrst zieglnp zlei zomnor zur zvo zy_ zz_aeily
"""
_FOLLOWERS = {entry[:2]: entry[2:] for entry in _TRIGRAMS.split()}


def count_unusual_trigrams(word: str) -> int:
    """`word` is in lower case."""
    edged = f"_{word}_"
    return sum(
        [edged[at + 2] not in _FOLLOWERS.get(edged[at : at + 2], "") for at in range(len(word))]
    )
